"""The model behind real HTTP on loopback, with the means to make things go wrong."""

import asyncio
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar
from uuid import uuid4

import uvicorn

from stanchion_contracts.master import agents, steps
from stanchion_contracts.master.building import cluster
from stanchion_contracts.master.driver import Driver, ImaginaryTasks, Runner
from stanchion_contracts.master.frameworks import disconnect
from stanchion_contracts.master.front import Fault, Front, Received
from stanchion_contracts.master.state import Cluster
from stanchion_contracts.master.steps import Step
from stanchion_contracts.master.wire.events import LOOPBACK

P = ParamSpec("P")
T = TypeVar("T")

TICK_S = 0.05


class FakeMasterServer:
    """A Mesos master, served from a thread of its own while the `with` block lasts.

    `state` is a `Cluster`, or a number of agents. With `manual`, nothing happens unasked: time
    passes in `advance`, tasks move by `apply`, and offers follow SUBSCRIBE, REVIVE or `allocate`.
    Its methods may be called from any other thread, and have taken effect when they return.
    """

    def __init__(
        self,
        state: Cluster | int = 3,
        *,
        port: int = 0,
        heartbeat_s: float = 15.0,
        credentials: tuple[str, str] | None = None,
        tls: tuple[Path, Path] | None = None,
        manual: bool = False,
        runner: Runner | None = None,
        log_max: int = 100_000,
    ) -> None:
        """`credentials` are a principal and its secret; `tls` a certificate and its key."""
        if isinstance(state, int):
            state = cluster(state, name=str(uuid4()))
        self._imaginary = ImaginaryTasks()
        if manual:
            self._imaginary.held = (steps.Staged, steps.Signalled)
        self._driver = Driver(state, runner or self._imaginary, port, heartbeat_s)
        self._front = Front(self._driver, credentials, log_max)
        self._manual = manual
        self._scheme = "https" if tls else "http"
        self._config = uvicorn.Config(
            self._front,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=24 * 3600,
            timeout_graceful_shutdown=1,
            ssl_certfile=tls[0] if tls else None,
            ssl_keyfile=tls[1] if tls else None,
        )

    def __enter__(self) -> Self:
        self._config.load()
        listener = socket.create_server((LOOPBACK, self._driver.port))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._driver.port = listener.getsockname()[1]
        self._server = uvicorn.Server(self._config)
        started: Future[asyncio.AbstractEventLoop] = Future()
        self._thread = threading.Thread(
            target=asyncio.run, args=[self._serve(listener, started)], name="master", daemon=True
        )
        self._thread.start()
        self._loop = started.result()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Close the port and every stream, as a master does that dies."""
        if self._thread.is_alive():
            self._on_loop(self._begin_to_stop)
            self._thread.join()

    @property
    def url(self) -> str:
        return f"{self._scheme}://{LOOPBACK}:{self._driver.port}"

    @property
    def state(self) -> Cluster:
        return self._driver.state

    def calls(self, kind: str | None = None) -> list[Received]:
        """The scheduler calls received, or those of one type, oldest first."""
        return [each for each in self._front.log.copy() if kind in (None, each.type)]

    def apply(
        self, move: Callable[Concatenate[Cluster, P], Step], *args: P.args, **kwargs: P.kwargs
    ) -> Step:
        """Take any transition of the model, as in `server.apply(partition_agent, "a1")`."""
        return self._on_loop(lambda: self._driver.apply(move, *args, **kwargs))

    def advance(self, seconds: float) -> None:
        """Jump ahead in time, for filters, failover timeouts, resent updates and heartbeats."""
        self._on_loop(lambda: self._driver.advance(seconds))

    def allocate(self) -> None:
        self._on_loop(self._driver.allocate)

    def fail_over(self) -> None:
        """A master failover from which every agent returns at once."""

        def act() -> None:
            present = sorted(each.id for each in self.state.agents.values() if each.registered)
            self._driver.apply(agents.fail_over)
            for agent_id in present:
                self._driver.apply(agents.return_agent, agent_id)

        self._on_loop(act)

    def redirect_to(self, leader_url: str | None) -> None:
        """Answer as a master that does not lead, or with None as the leader again."""
        self._front.leader = leader_url

    def be_unavailable(self, message: str | None = "No leader elected") -> None:
        """Answer 503 with this message, or with None answer normally again."""
        self._front.unavailable = message

    def silence_streams(self) -> None:
        """The streams now open stay open and carry nothing more, not even heartbeats."""

        def act() -> None:
            for stream in self._driver.streams.values():
                stream.silent = True

        self._on_loop(act)

    def close_streams(self) -> None:
        self._on_loop(self._close_streams)

    def fail_next(self, kind: str, status: int = 503, *, applied: bool = False) -> None:
        """Answer the next call of this type with a status, perhaps after carrying it out."""
        self._front.faults.setdefault(kind, deque()).append(Fault(status, applied))

    def lose_next(self, kind: str) -> None:
        """Accept the next call of this type, and do nothing about it."""
        self.fail_next(kind, 202)

    def hang_next(self, kind: str, *, applied: bool = False) -> None:
        """Never answer the next call of this type, perhaps after carrying it out."""
        self._front.faults.setdefault(kind, deque()).append(Fault(None, applied))

    def hold_tasks(self, *, staging: bool = True, dying: bool = False) -> None:
        """From now on imaginary tasks stay in staging, or outlast their kills, until released."""
        self._imaginary.held = (steps.Staged,) * staging + (steps.Signalled,) * dying

    def release_tasks(self) -> None:
        def act() -> None:
            self._imaginary.held = ()
            for ref, _ in self.state.tasks():
                self._imaginary.bring_to_rest(self._driver, ref)

        self._on_loop(act)

    async def _serve(
        self, listener: socket.socket, started: Future[asyncio.AbstractEventLoop]
    ) -> None:
        started.set_result(asyncio.get_running_loop())
        clock = asyncio.create_task(self._keep_time())
        try:
            await self._server.serve([listener])
        finally:
            clock.cancel()
            listener.close()
            await self._driver.runner.close()

    async def _keep_time(self) -> None:
        then = time.monotonic()
        while not self._manual:
            await asyncio.sleep(TICK_S)
            now = time.monotonic()
            self._driver.advance(now - then)
            self._driver.allocate()
            then = now

    def _begin_to_stop(self) -> None:
        self._front.unavailable = "The master is stopping"
        self._close_streams()
        self._server.should_exit = True

    def _close_streams(self) -> None:
        for name, stream in self._driver.streams.items():
            stream.end()
            self._driver.apply(disconnect, name)

    def _on_loop(self, action: Callable[[], T]) -> T:
        async def run() -> T:
            return action()

        return asyncio.run_coroutine_threadsafe(run(), self._loop).result()
