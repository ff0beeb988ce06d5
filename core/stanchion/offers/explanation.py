"""Why a demand was left over, across all agents."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from operator import or_

from stanchion.offers.jobs import Job
from stanchion.offers.plans import Miss, Tally, Unplaced
from stanchion.offers.reasons import NoDisk, Reason, Shortage, TooFewPorts
from stanchion.offers.roster import Agents, Grouping, Roster, agents_at, first_of

_STRIDE = 32


class Column:
    """The agents in order of how much they have left of one resource."""

    def __init__(self, amounts: list[int]) -> None:
        self._positions = sorted(range(len(amounts)), key=lambda n: (amounts[n], -n))
        self._amounts = sorted(amounts)
        strides = (self._positions[n : n + _STRIDE] for n in range(0, len(amounts), _STRIDE))
        self._poorest = list(accumulate(map(agents_at, strides), or_, initial=0))

    def short_of(self, amount: int) -> Agents:
        count = bisect_left(self._amounts, amount)
        strides = count // _STRIDE
        return self._poorest[strides] | agents_at(self._positions[strides * _STRIDE : count])

    def closest_to(self, amount: int, among: Agents) -> int | None:
        """The position of the agent that falls short by the least."""
        if not among & self.short_of(amount):
            return None
        below = reversed(range(bisect_left(self._amounts, amount)))
        return next(self._positions[n] for n in below if among >> self._positions[n] & 1)


class Explainer:
    """For use once nothing more will be placed."""

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._columns: dict[str, Column] = {}
        # An agent has a pool for each role that it is offered to, but is tallied once.
        by_id = Grouping([agent.site.agent for agent in roster.agents])
        self._twins = [g for g in map(by_id.having, by_id.distinct) if g.bit_count() > 1]

    def explain(self, job: Job, count: int) -> Unplaced:
        agents = self._roster.agents
        kinds: dict[str, tuple[Reason, Agents]] = {}
        for reason, refusing in self._refusals(job):
            example, others = kinds.get(reason.kind, (reason, 0))
            kinds[reason.kind] = min(example, reason, key=_gap), others | refusing
        tallies = [Tally(self._count(refusing), reason) for reason, refusing in kinds.values()]
        tallies.sort(key=lambda tally: -tally.agents)

        by_reasons = [self._roster.everyone]
        for _, refusing in kinds.values():
            pairs = zip([*by_reasons, 0], [0, *by_reasons], strict=True)
            by_reasons = [same & ~refusing | fewer & refusing for same, fewer in pairs]
        fewest = next(filter(None, by_reasons))
        closest = [self._column(name).closest_to(n, fewest) for name, n in job.order.totals]
        positions = sorted({first_of(fewest), *(each for each in closest if each is not None)})
        misses = [Miss(agents[n].site, tuple(job.refusals(agents[n]))) for n in positions]
        nearest = min(misses, key=lambda miss: sum(map(_gap, miss.reasons)))
        return Unplaced(job.service.name, count, tuple(tallies), nearest)

    def _refusals(self, job: Job) -> Iterator[tuple[Reason, Agents]]:
        """Reasons, each with some of the agents that have one of its kind."""
        roster, order = self._roster, job.order
        if order.plain:
            for name, amount in order.totals:
                column = self._column(name)
                if (position := column.closest_to(amount, roster.everyone)) is not None:
                    reasons = roster.agents[position].stock.shortfalls(order)
                    yield next(r for r in reasons if r.kind == name), column.short_of(amount)
        else:
            for position, agent in enumerate(roster.agents):
                yield from ((reason, 1 << position) for reason in agent.stock.shortfalls(order))
        yield from ((bar, barred) for bar, barred in roster.bars if job.barred_by(bar))
        for condition in job.conditions:
            if refusing := roster.everyone ^ roster.allowed_by(condition):
                yield (
                    condition.reason(roster.by(condition.field).values[first_of(refusing)]),
                    refusing,
                )
        for position, agent in enumerate(roster.agents if job.rules else ()):
            yield from ((reason, 1 << position) for reason in job.vetoes(agent))

    def _column(self, name: str) -> Column:
        if name not in self._columns:
            amounts = [agent.stock.free.get(name, 0) for agent in self._roster.agents]
            self._columns[name] = Column(amounts)
        return self._columns[name]

    def _count(self, pools: Agents) -> int:
        extra = sum(max((twins & pools).bit_count() - 1, 0) for twins in self._twins)
        return pools.bit_count() - extra


def _gap(reason: Reason) -> float:
    """How far from passing, up to 1."""
    match reason:
        case Shortage() | TooFewPorts():
            return 1 - reason.offered / reason.needed
        case NoDisk() if reason.offered < reason.volume.size:
            return 1 - reason.offered / reason.volume.size
    return 1
