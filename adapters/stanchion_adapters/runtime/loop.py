"""One term of leadership: drain events, step, commit, send."""

import logging
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from threading import Lock
from typing import NamedTuple

from stanchion.ports import Mesos, Queue, Term
from stanchion.scheduler.effects import Cause, Decision, Look, Note, Poll, Refusal
from stanchion.scheduler.events import Event, Polled, Surveyed, Tick
from stanchion.scheduler.records import Write
from stanchion.scheduler.state import State
from stanchion.scheduler.step import step
from stanchion.scheduler.subscription import last_subscribed
from stanchion.values.calls import Call, Subscribe
from stanchion.values.reports import Disconnected
from stanchion_adapters.runtime.channel import Channel, Delivery
from stanchion_adapters.runtime.clock import Clock
from stanchion_adapters.runtime.errands import Errands

BATCH_EVENTS_MAX = 500
CONFIRM_EVERY_S = 1.0

NOT_LEADING = Refusal(Cause.NOT_READY, "this scheduler no longer leads; nothing was changed")
IN_DOUBT = Refusal(
    Cause.NOT_READY, "leadership ended as the change was being stored; it may or may not stand"
)

Tallies = Counter[tuple[str, str]]
"""How many events, writes, calls, decisions and terms there have been, each by its kind."""

log = logging.getLogger(__name__)


class Petition(NamedTuple):
    event: Event
    answer: Future[Refusal | None]


Mail = Delivery | Petition | Surveyed | Polled | Tick | None


@dataclass
class Batch:
    writes: list[Write] = field(default_factory=list)
    calls: list[tuple[Channel, Subscribe | Call]] = field(default_factory=list)
    requests: list[Look | Poll] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    answers: list[tuple[Future[Refusal | None], Refusal | None]] = field(default_factory=list)
    halt: Refusal | None = None


class Loop:
    """`submit`, `stop` and `committed` are for any thread; the rest is for the one in `run`."""

    def __init__(
        self, term: Term, mesos: Mesos, queue: Queue, clock: Clock, tallies: Tallies
    ) -> None:
        self._term = term
        self._mesos = mesos
        self._clock = clock
        self._tallies = tallies
        self._inbox = SimpleQueue[Mail]()
        self._errands = Errands(mesos, queue, self._inbox.put)
        self._channel = Channel(mesos, clock, self._inbox.put)
        self._failure: Disconnected | None = None
        self._confirmed_at = clock()
        self._unanswered: dict[Future[Refusal | None], Refusal] = {}
        self._door = Lock()
        self._stopping = self._tick_queued = False
        self._state: State
        self.committed: State | None = None
        """The newest state whose writes are durable."""

    def run(self, first: Decision) -> Refusal | None:
        """Until the core halts or `stop` is called. A `StoreError` ends it too."""
        batch = Batch()
        try:
            self._gather(batch, first)
            while True:
                self._carry_out(batch)
                if batch.halt or self._stopping:
                    return batch.halt
                batch = self._decide()
        finally:
            self.stop()
            self._errands.close()
            for answer, refusal in self._unanswered.items():
                answer.set_result(refusal)

    def submit(self, event: Event) -> Refusal | None:
        """Step with the event, and wait until what it wrote is durable."""
        answer = Future[Refusal | None]()
        with self._door:
            if self._stopping:
                return NOT_LEADING
            self._unanswered[answer] = NOT_LEADING
        self._inbox.put(Petition(event, answer))
        return answer.result()

    def stop(self) -> None:
        with self._door:
            self._stopping = True
        self._channel.close()  # This also ends the wait for a call's answer.
        self._inbox.put(None)

    @property
    def last_subscribed_at(self) -> float | None:
        """All that the next term may know of this one."""
        return last_subscribed(self._state, self._channel.good_until)

    def _decide(self) -> Batch:
        batch = Batch()
        for event, answer in self._events():
            self._tallies["events", type(event).__name__] += 1
            decision = step(self._state, event, self._clock())
            self._gather(batch, decision)
            if answer:
                self._unanswered[answer] = IN_DOUBT
                batch.answers.append((answer, decision.refusal))
            if batch.halt or self._stopping:
                break
        return batch

    def _events(self) -> Iterator[tuple[Event, Future[Refusal | None] | None]]:
        if failure := self._failure:
            self._failure = None
            yield self._dated(failure), None
        self._queue_a_tick()
        for item in self._drain(0.0 if failure else self._patience_s()):
            match item:
                case Petition():
                    yield item
                case Delivery(channel) if channel.closed:
                    pass
                case Delivery(channel, report):
                    channel.take(report)
                    yield self._dated(report) if isinstance(report, Disconnected) else report, None
                case Surveyed() | Polled():
                    yield item, None
                case Tick():
                    self._tick_queued = False
                    yield item, None

    def _queue_a_tick(self) -> None:
        """It waits its turn, so that no alarm rings for an answer that is already here."""
        now, wake_at = self._clock(), self._state.alarms.earliest
        if wake_at is not None and wake_at <= now and not self._tick_queued:
            self._tick_queued = True
            self._inbox.put(Tick(now))

    def _drain(self, patience_s: float) -> Iterator[Mail]:
        with suppress(Empty):
            yield self._inbox.get(timeout=patience_s)
            for _ in range(BATCH_EVENTS_MAX - 1):
                yield self._inbox.get_nowait()

    def _patience_s(self) -> float:
        until, wake_at = self._confirmed_at + CONFIRM_EVERY_S, self._state.alarms.earliest
        return max(0.0, (until if wake_at is None else min(until, wake_at)) - self._clock())

    def _dated(self, report: Disconnected) -> Disconnected:
        """The news may be late, and the core times the failover from it."""
        return Disconnected(report.cause, self._clock() - self._channel.good_until)

    def _gather(self, batch: Batch, decision: Decision) -> None:
        self._state = decision.state
        batch.writes += decision.writes
        for call in decision.calls:
            if isinstance(call, Subscribe):
                self._channel.close()
                self._channel = Channel(self._mesos, self._clock, self._inbox.put)
            batch.calls.append((self._channel, call))
        batch.requests += decision.requests
        batch.notes += decision.notes
        batch.halt = decision.halt

    def _carry_out(self, batch: Batch) -> None:
        if batch.writes:
            self._term.commit([write.encode() for write in batch.writes])
            self._tallies["writes", ""] += len(batch.writes)
        self.committed = self._state
        try:
            self._confirm(at_once=bool(batch.calls))
            self._send(batch.calls)
            self._errands.dispatch(batch.requests)
        finally:
            # What is stored stands, whatever became of the calls.
            for note in batch.notes:
                self._log(note)
            for answer, refusal in batch.answers:
                del self._unanswered[answer]
                answer.set_result(refusal)

    def _send(self, calls: list[tuple[Channel, Subscribe | Call]]) -> None:
        for channel, call in calls:
            if self._stopping:
                return
            if not channel.closed:
                self._confirm()
                self._tallies["calls", type(call).__name__] += 1
                self._failure = channel.send(call)

    def _confirm(self, *, at_once: bool = False) -> None:
        if at_once or self._clock() >= self._confirmed_at + CONFIRM_EVERY_S:
            self._term.confirm()
            self._confirmed_at = self._clock()
            if not self._channel.closed:
                self._channel.vouch()

    def _log(self, note: Note) -> None:
        self._tallies["decisions", note.topic] += 1
        level = logging.WARNING if note.warning else logging.INFO
        log.log(level, note.text, extra={"topic": note.topic, "subject": note.subject})
