"""Process groups that cannot outlive this process."""

import asyncio
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO

# Leads each group. Its input ends only when the process that hosts the cluster does, however
# that ends, and then it takes the group with it.
_WATCHER = ("/bin/sh", "-c", "trap '' TERM INT HUP; read _; kill -s KILL 0")


class Group:
    def __init__(self, group_id: int, process: asyncio.subprocess.Process) -> None:
        self._id = group_id
        self._process = process
        self._escalations: list[asyncio.TimerHandle] = []

    async def wait(self) -> int:
        """The command's exit status, or minus the signal that ended it."""
        return await self._process.wait()

    def terminate(self, grace_s: float) -> None:
        _signal(self._id, signal.SIGTERM)
        self._escalations.append(asyncio.get_running_loop().call_later(grace_s, self.kill))

    def kill(self) -> None:
        for timer in self._escalations:
            timer.cancel()
        _signal(self._id, signal.SIGKILL)
        if self._process.returncode is None:  # It may have left the group.
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGKILL)


class Spawner:
    """Starts groups. Each shares `lock`, which is thus held for as long as any of them lives."""

    def __init__(self, lock: IO[bytes]) -> None:
        self._lock = lock
        self._lifeline = os.pipe()

    def close(self) -> None:
        for end in self._lifeline:
            os.close(end)

    @asynccontextmanager
    async def spawn(
        self,
        argv: Sequence[str],
        folder: Path,
        env: Mapping[str, str],
        stdout: IO[bytes] | int = subprocess.DEVNULL,
        stderr: IO[bytes] | int = subprocess.DEVNULL,
    ) -> AsyncIterator[Group]:
        """Run a command. Whatever is left of its group is killed when the block ends."""
        watcher = subprocess.Popen(
            _WATCHER,
            stdin=self._lifeline[0],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[self._lock.fileno()],
            env={},
            process_group=0,
        )
        try:
            process = await asyncio.create_subprocess_exec(
                *argv,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                cwd=folder,
                env=env,
                process_group=watcher.pid,
            )
            group = Group(watcher.pid, process)
            try:
                yield group
            finally:
                group.kill()
                await group.wait()
        finally:
            # Until the watcher is reaped, no other group can take its ID.
            _signal(watcher.pid, signal.SIGKILL)
            watcher.wait()


def shell(command: str) -> tuple[str, ...]:
    return "/bin/sh", "-c", command


def _signal(group_id: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group_id, number)
