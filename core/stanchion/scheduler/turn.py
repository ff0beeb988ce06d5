"""The scratch pad of one step. It never outlives the step, so the step stays pure."""

from typing import TypeVar

from immutables import Map
from msgspec.structs import replace

from stanchion.scheduler.alarms import Alarm
from stanchion.scheduler.effects import Cause, Decision, Look, Note, Poll, Refusal
from stanchion.scheduler.records import Record, Write, key_of
from stanchion.scheduler.state import Flow, Link, State
from stanchion.values.calls import Call, Reconcile, Subscribe

K = TypeVar("K")
V = TypeVar("V")

RECONCILE_BATCH = 1000


class Turn:
    def __init__(self, state: State, now: float) -> None:
        self.state = state
        self.now = now
        self.writes: list[Write] = []
        self.calls: list[Subscribe | Call] = []
        self.requests: list[Look | Poll] = []
        self.notes: list[Note] = []
        self.questions: list[tuple[str, str | None]] = []
        """Tasks to reconcile, gathered into as few calls as will do."""
        self.unsettled: set[str] = set()
        """Services whose next moves may have changed."""
        self.halted: Refusal | None = None

    def update(self, **fields: object) -> None:
        self.state = replace(self.state, **fields)

    def write(self, record: Record) -> None:
        self.writes.append(Write(key_of(record), record))

    def erase(self, record: Record) -> None:
        self.writes.append(Write(key_of(record), None))

    def note(self, topic: str, subject: str, text: str, *, warning: bool = False) -> None:
        self.notes.append(Note(topic, subject, text, warning))

    def wake(self, alarm: Alarm, at: float | None) -> None:
        alarms = self.state.alarms.set(alarm, at)
        if alarms is not self.state.alarms:
            self.update(alarms=alarms)

    def mint(self) -> str:
        self.update(minted=self.state.minted + 1)
        return f"{self.state.entropy}-{self.state.minted}"

    def want_fresh_offers(self) -> None:
        if self.state.flow is Flow.FILTERED:
            self.update(flow=Flow.OUTDATED)

    def halt(self, cause: Cause, message: str) -> None:
        self.update(link=Link.HALTED)
        self.halted = Refusal(cause, message)

    def decision(self) -> Decision:
        for at in range(0, len(self.questions), RECONCILE_BATCH):
            self.calls.append(Reconcile(tuple(self.questions[at : at + RECONCILE_BATCH])))
        effects = tuple(self.writes), tuple(self.calls), tuple(self.requests), tuple(self.notes)
        return Decision(self.state, *effects, halt=self.halted)


def put(mapping: Map[K, V], key: K, value: V | None) -> Map[K, V]:
    """Set a key, or with None make sure that it is absent."""
    if value is not None:
        return mapping.set(key, value)
    return discard(mapping, key)


def discard(mapping: Map[K, V], key: K) -> Map[K, V]:
    return mapping.delete(key) if key in mapping else mapping
