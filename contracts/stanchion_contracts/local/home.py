"""A local cluster's directory: its agents' reservations, their volumes, and the sandboxes."""

import fcntl
import os
import shutil
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal
from urllib.parse import quote

import msgspec

from stanchion.values.resources import Resource, Resources
from stanchion_contracts.master import Agent, Ref
from stanchion_contracts.master.validation import resources_problem
from stanchion_contracts.master.wire import schema
from stanchion_contracts.master.wire.resources import Format, Invalid, read_resource, write_resource

ENDED_SANDBOXES_MAX = 200
# The tasks of a cluster that was killed hold the lock for the moment that they take to follow it.
_LOCK_WAIT_S = 2.0


class LocalClusterError(Exception):
    """The cluster cannot start, for a reason that its user can put right."""


class _Saved(msgspec.Struct, frozen=True):
    version: Literal[1]
    id: str
    resources: tuple[schema.Resource, ...]


class Home:
    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        self._names: dict[str, str] = {}
        self._ended: deque[Path] = deque()

    @contextmanager
    def locked(self) -> Iterator[IO[bytes]]:
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.directory / "cluster.lock").open("ab") as lock:
            deadline = time.monotonic() + _LOCK_WAIT_S
            while not _try_lock(lock):
                if time.monotonic() > deadline:
                    raise LocalClusterError(
                        f"{self.directory} is in use by another local cluster:"
                        " stop that one, or choose another directory"
                    )
                time.sleep(0.02)
            sandboxes = self.directory.glob("sandboxes/*/*")
            self._ended = deque(sorted(sandboxes, key=lambda each: each.lstat().st_mtime))
            yield lock

    def load(self, number: int) -> tuple[str, Resources] | None:
        """The ID and resources of the agent with this number, if there has been one."""
        path = self._file(_name(number))
        if not path.exists():
            return None
        try:
            saved = msgspec.json.decode(path.read_bytes(), type=_Saved)
            resources = tuple(read_resource(each, None) for each in saved.resources)
            if problem := resources_problem(resources):
                raise Invalid(problem)
        except (ValueError, Invalid) as error:
            raise LocalClusterError(f"{path} is damaged: {error}") from None
        return saved.id, resources

    def enrol(self, number: int, agent: Agent) -> None:
        self._names[agent.id] = _name(number)
        self.save(agent)

    def save(self, agent: Agent) -> None:
        resources = [write_resource(each, Format.REFINED) for each in agent.kept]
        text = msgspec.json.encode({"version": 1, "id": agent.id, "resources": resources})
        path = self._file(self._names[agent.id])
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".new").open("wb") as file:
            file.write(msgspec.json.format(text))
            file.flush()
            os.fsync(file.fileno())
        path.with_suffix(".new").replace(path)

    def volume(self, agent_id: str, resource: Resource) -> Path:
        if resource.volume is None:
            raise AssertionError(f"{resource} is not a volume")
        role = quote(resource.role, safe="")
        return self.directory / "volumes" / self._names[agent_id] / role / resource.volume.id

    def erase(self, agent_id: str, resource: Resource) -> None:
        shutil.rmtree(self.volume(agent_id, resource), ignore_errors=True)

    def sandbox(self, ref: Ref) -> Path:
        return self.directory / "sandboxes" / ref.framework / ref.id

    def new_sandbox(self, ref: Ref) -> Path:
        sandbox = self.sandbox(ref)
        if sandbox in self._ended:
            self._ended.remove(sandbox)
        shutil.rmtree(sandbox, ignore_errors=True)
        sandbox.mkdir(parents=True)
        return sandbox

    def retire_sandbox(self, ref: Ref) -> None:
        """Only the newest sandboxes of ended tasks are kept. Volumes are links, and so are safe."""
        self._ended.append(self.sandbox(ref))
        while len(self._ended) > ENDED_SANDBOXES_MAX:
            shutil.rmtree(self._ended.popleft(), ignore_errors=True)

    def _file(self, name: str) -> Path:
        return self.directory / "agents" / f"{name}.json"


def _name(number: int) -> str:
    return f"agent{number + 1}"


def _try_lock(lock: IO[bytes]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
