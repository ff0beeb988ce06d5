"""The local cluster: for trying and testing a scheduler, never for production."""

import os
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from typing import Self
from uuid import uuid4

from stanchion_contracts.local import machines
from stanchion_contracts.local.groups import Spawner
from stanchion_contracts.local.home import Home, LocalClusterError
from stanchion_contracts.local.runner import RealTasks
from stanchion_contracts.master import Cluster, add_agent
from stanchion_contracts.master.server import FakeMasterServer

__all__ = ["LocalCluster", "LocalClusterError"]


class LocalCluster:
    """A master on loopback whose agents run real processes, while the `with` block lasts.

    Leaving it stops the processes. Agents, reservations and volumes stay in `directory`, and all
    come back with the next cluster there, even if that one asks for fewer agents. Anyone who can
    reach the master can run commands as this user, unless it is given `credentials`.
    """

    server: FakeMasterServer

    def __init__(
        self,
        directory: str | os.PathLike[str],
        port: int = 0,
        agents: int = 3,
        *,
        credentials: tuple[str, str] | None = None,
    ) -> None:
        if not 1 <= agents <= machines.AGENTS_MAX:
            raise LocalClusterError(
                f"a local cluster has 1 to {machines.AGENTS_MAX} agents, not {agents}"
            )
        if not 0 <= port <= 65535:
            raise LocalClusterError(f"{port} is not a port")
        self._home = Home(Path(directory))
        self._port, self._agents, self._credentials = port, agents, credentials

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            try:
                lock = stack.enter_context(self._home.locked())
                runner = RealTasks(self._home, stack.enter_context(closing(Spawner(lock))))
                server = FakeMasterServer(
                    self._assemble(stack),
                    port=self._port,
                    credentials=self._credentials,
                    runner=runner,
                    log_max=0,
                )
                self.server = stack.enter_context(server)
            except OSError as error:
                raise LocalClusterError(f"the local cluster cannot start: {error}") from error
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def url(self) -> str:
        return self.server.url

    @property
    def sandboxes(self) -> Path:
        """Holds `<framework ID>/<task ID>/`, each with the task's `stdout` and `stderr`."""
        return self._home.directory / "sandboxes"

    def _assemble(self, claims: ExitStack) -> Cluster:
        state = Cluster(f"local-{uuid4().hex[:8]}")
        for number in count():
            saved = self._home.load(number)
            if saved is None and number >= self._agents:
                break
            agent_id, resources = saved or (f"{state.name}-S{number}", None)
            site = machines.site(number, agent_id)
            state = add_agent(state, site, machines.equip(number, resources, claims)).state
            self._home.enrol(number, state.agents[agent_id])
        return state
