"""A persistent timer wheel: its cost follows how far ahead alarms reach, not how many there are."""

from enum import StrEnum
from math import ceil
from typing import Self

from immutables import Map

from stanchion.values.base import Value

SLOTS_PER_S = 4


class Purpose(StrEnum):
    SUBSCRIBE = "subscribe"
    SURVEY = "survey"
    RECONCILE = "reconcile"
    SWEEP = "sweep"
    """While it is set offers stay on, so that leftovers and orphans are seen."""
    REVIVE = "revive"
    """While it is set no REVIVE is sent."""
    EARMARK = "earmark"
    POLL = "poll"
    CHASE = "chase"
    INSTANCE = "instance"


Alarm = tuple[Purpose] | tuple[Purpose, str] | tuple[Purpose, str, int]
"""A purpose, and the service, task or instance that it concerns."""


class Alarms(Value):
    times: Map[Alarm, float] = Map()
    slots: Map[float, Map[Alarm, None]] = Map()
    earliest: float | None = None

    def __contains__(self, alarm: Alarm) -> bool:
        return alarm in self.times

    def set(self, alarm: Alarm, at: float | None) -> Self:
        """Move the alarm to the first slot at or after `at`; None cancels it."""
        old = self.times.get(alarm)
        new = None if at is None else ceil(at * SLOTS_PER_S) / SLOTS_PER_S
        if new == old:
            return self
        times, slots, earliest = self.times, self.slots, self.earliest
        if old is not None:
            times, slot = times.delete(alarm), slots[old].delete(alarm)
            slots = slots.set(old, slot) if slot else slots.delete(old)
            if not slot and old == earliest:
                earliest = min(slots, default=None)
        if new is not None:
            times = times.set(alarm, new)
            slots = slots.set(new, slots.get(new, Map()).set(alarm, None))
            earliest = new if earliest is None else min(earliest, new)
        return type(self)(times, slots, earliest)

    def due(self, now: float) -> list[Alarm]:
        if self.earliest is None or self.earliest > now:
            return []
        return [
            a for at in sorted(t for t in self.slots if t <= now) for a in sorted(self.slots[at])
        ]
