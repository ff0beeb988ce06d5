"""The model in motion: its timers, its streams, and whatever stands in for its processes."""

import asyncio
import heapq
from collections.abc import Callable, Hashable
from itertools import count
from typing import Concatenate, ParamSpec, Protocol

import msgspec

from stanchion.values.offers import Offer
from stanchion.values.reports import Disconnected, Offers, Rejected, Subscribed
from stanchion_contracts.master import steps
from stanchion_contracts.master.frameworks import time_out_framework
from stanchion_contracts.master.messages import Event
from stanchion_contracts.master.offers import allocate, expire_filters
from stanchion_contracts.master.state import Cluster, Framework, Ref
from stanchion_contracts.master.steps import Step
from stanchion_contracts.master.tasks import resend_update
from stanchion_contracts.master.views import next_for_task
from stanchion_contracts.master.wire.events import event, write_event, write_master
from stanchion_contracts.master.wire.resources import Json

P = ParamSpec("P")
RESEND_S = 10.0


class Runner(Protocol):
    """Plays the agents. It is called on the server's event loop, and must not block it."""

    def follow(self, driver: "Driver", cue: steps.AgentCue) -> None: ...

    async def close(self) -> None: ...


class ImaginaryTasks:
    """Tasks that start, pass their checks and die at once, unless they are held."""

    def __init__(self) -> None:
        self.held: tuple[type[steps.Cue], ...] = ()

    def follow(self, driver: "Driver", cue: steps.AgentCue) -> None:
        if not isinstance(cue, steps.Converted) and not isinstance(cue, self.held):
            self.bring_to_rest(driver, cue.ref)

    def bring_to_rest(self, driver: "Driver", ref: Ref) -> None:
        while (task := driver.state.task(ref)) and (move := next_for_task(task)):
            driver.apply(move, ref)

    async def close(self) -> None:
        pass


class Stream:
    """The records that wait to be written to one subscriber."""

    def __init__(self) -> None:
        self.framework: Framework | None = None
        self.silent = False
        self.ended = False
        self._records: list[bytes] = []
        self._changed = asyncio.Event()

    def write(self, message: Json) -> None:
        if not self.silent:
            record = msgspec.json.encode(message)
            self._records.append(b"%d\n%b" % (len(record), record))
            self._changed.set()

    def end(self) -> None:
        self.ended = True
        self._changed.set()

    async def read(self) -> bytes:
        await self._changed.wait()
        self._changed.clear()
        records, self._records = self._records, []
        return b"".join(records)


class Driver:
    """Holds the present state. Everything here runs on the server's event loop."""

    def __init__(self, state: Cluster, runner: Runner, port: int, heartbeat_s: float) -> None:
        self.state = state
        self.runner = runner
        self.port = port
        self.streams: dict[str, Stream] = {}
        self._heartbeat_s = heartbeat_s
        self._now = 0.0
        self._serials = count()
        self._deadlines: list[tuple[float, int, Hashable]] = []
        self._timers: dict[Hashable, tuple[int, Callable[[], object]]] = {}
        self._allocated = Cluster()

    def apply(
        self, move: Callable[Concatenate[Cluster, P], Step], *args: P.args, **kwargs: P.kwargs
    ) -> Step:
        step = move(self.state, *args, **kwargs)
        self.state = step.state
        for name, sent in step.sent:
            self.deliver(name, sent)
        for cue in step.cues:
            self._follow(cue)
        return step

    def deliver(self, name: str, sent: Event) -> None:
        stream = self.streams.get(name)
        if stream is None:
            return
        match sent:
            case Subscribed(framework_id):
                stream.framework = self.state.frameworks[framework_id]
                stream.write(
                    event(
                        "SUBSCRIBED",
                        framework_id={"value": framework_id},
                        heartbeat_interval_seconds=float(self._heartbeat_s),
                        master_info=write_master(self.state, self.port),
                    )
                )
                self._beat(name)
            case Rejected() | Disconnected():
                if isinstance(sent, Rejected):
                    stream.write(event("ERROR", message=sent.message))
                if not stream.silent:
                    stream.end()
            case _ if stream.framework:
                stream.write(write_event(sent, stream.framework, self.state))

    def advance(self, seconds: float) -> None:
        """Let time pass for filters, failover timeouts, resent updates and heartbeats."""
        self._now += seconds
        while self._deadlines and self._deadlines[0][0] <= self._now:
            _, serial, key = heapq.heappop(self._deadlines)
            if key in self._timers and self._timers[key][0] == serial:
                self._timers.pop(key)[1]()

    def allocate(self) -> None:
        """Make offers, in one event a stream, from each agent that may have more to give."""
        before = self._allocated
        if self.state is before:
            return
        everywhere = _appetites(before) != _appetites(self.state)
        offers: dict[str, list[Offer]] = {}
        others = []
        for agent_id in sorted(
            agent_id
            for agent_id, agent in self.state.agents.items()
            if everywhere or agent is not before.agents.get(agent_id)
        ):
            step = allocate(self.state, agent_id)
            self.state = step.state
            for name, sent in step.sent:
                if isinstance(sent, Offers):
                    offers.setdefault(name, []).extend(sent.offers)
                else:
                    others.append((name, sent))
        self._allocated = self.state
        for name, batch in offers.items():
            self.deliver(name, Offers(tuple(batch)))
        for name, sent in others:
            self.deliver(name, sent)

    def _follow(self, cue: steps.Cue) -> None:
        match cue:
            case steps.Forwarded(ref):
                self._set(ref, RESEND_S, lambda: self.apply(resend_update, ref))
            case steps.Filtered(agent, only):
                self._set(cue, only.seconds, lambda: self.apply(expire_filters, agent, only))
            case steps.Abandoned(framework):
                timeout_s = self.state.frameworks[framework].info.failover_timeout_s
                self._set(cue, timeout_s, lambda: self.apply(time_out_framework, framework))
            case _:
                self.runner.follow(self, cue)

    def _beat(self, name: str) -> None:
        if stream := self.streams.get(name):
            stream.write(event("HEARTBEAT"))
            self._set(name, self._heartbeat_s, lambda: self._beat(name))

    def _set(self, key: Hashable, delay_s: float, action: Callable[[], object]) -> None:
        """Set a timer, in place of any other with this key."""
        serial = next(self._serials)
        self._timers[key] = serial, action
        heapq.heappush(self._deadlines, (self._now + delay_s, serial, key))


def _appetites(state: Cluster) -> set[tuple[str | None, frozenset[str]]]:
    return {(each.stream, each.suppressed) for each in state.frameworks.values()}
