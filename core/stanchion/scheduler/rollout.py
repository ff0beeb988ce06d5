"""A service's next moves, worked out from what is observed now, so that they survive a crash."""

from math import ceil, floor

from stanchion.scheduler.records import ServiceRecord
from stanchion.scheduler.roster import Indexes, Roster, first, lowest
from stanchion.values.base import Value
from stanchion.values.services import Rollout


class Moves(Value):
    advance: Indexes = 0
    """Move these to the current version now, killing their tasks."""
    place: Indexes = 0
    """Launch these wherever they fit."""
    surge: Indexes = 0
    """Launch a successor beside the old task of `surge_room` of these."""
    surge_room: int = 0
    rehome: Indexes = 0
    """Launch these on their own volumes."""
    seek: Indexes = 0
    """Watch for the volumes of these: an offer of one shows that the missing task is dead."""

    @property
    def placements(self) -> int:
        return self.place.bit_count() + self.surge_room

    @property
    def need_offers(self) -> bool:
        return bool(self.place or self.surge_room or self.rehome or self.seek)


def bounds(rollout: Rollout, count: int) -> tuple[int, int]:
    """The fewest serving instances and the most tasks in an update. They always leave room."""
    # Rounded first, so that 0.07 of 100 is 7 and not 8.
    fewest = ceil(round(count * rollout.min_healthy, 6))
    if rollout.max_surge:
        return fewest, count + max(1, floor(round(count * rollout.max_surge, 6)))
    return max(0, min(fewest, count - 1)), count


def next_moves(record: ServiceRecord, roster: Roster) -> Moves:
    wanted = first(record.count)
    vacant = wanted ^ wanted & (roster.occupied | roster.held)  # Quicker than `& ~` on long sets.
    if record.definition.stateful:
        return _one_at_a_time(record, roster, wanted, vacant)
    return _within_bounds(record, roster, wanted, vacant)


def _within_bounds(
    record: ServiceRecord, roster: Roster, wanted: Indexes, vacant: Indexes
) -> Moves:
    if not roster.stale:
        return Moves(place=vacant)
    stale = wanted & roster.stale & ~(roster.doubled | roster.unanswered | roster.missing)
    fewest, most = bounds(record.definition.rollout, record.count)
    spare = (wanted & (roster.ready | roster.covered)).bit_count() - fewest
    advance = stale & ~roster.ready | lowest(stale & roster.ready, spare)
    surge = stale & ~(advance | roster.held)
    extra = roster.doubled.bit_count() + (roster.occupied & ~wanted).bit_count()
    return Moves(
        advance, vacant, surge, max(0, min(most - record.count - extra, surge.bit_count()))
    )


def _one_at_a_time(
    record: ServiceRecord, roster: Roster, wanted: Indexes, vacant: Indexes
) -> Moves:
    todo = wanted & (roster.stale | roster.behind)
    # One that never worked on its version has nothing to lose, so a rollback reaches it at once.
    advance = todo & roster.behind & roster.untried & ~roster.unanswered
    if not advance and not holding_up(record, roster) and not todo & roster.unanswered:
        advance = lowest(todo & ~roster.ready) or lowest(todo)
    if record.definition.rollout.ordered_start:
        # Those that have been ready restart freely: a quorum needs several of them up at once.
        vacant &= roster.joined | next_to_join(record, roster)
    return Moves(
        advance,
        place=vacant & ~roster.pinned,
        rehome=vacant & roster.pinned,
        seek=wanted & roster.missing & roster.pinned,
    )


def holding_up(record: ServiceRecord, roster: Roster) -> Indexes:
    """The up-to-date instances that must be ready before an ordered update takes down another."""
    return first(record.count) & roster.known & ~(roster.stale | roster.behind | roster.ready)


def next_to_join(record: ServiceRecord, roster: Roster) -> Indexes:
    newcomers = first(record.count) & ~roster.joined
    return lowest(newcomers & roster.occupied & ~roster.missing) or lowest(newcomers)
