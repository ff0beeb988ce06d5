"""Why a demand was left over, across all agents."""

from collections.abc import Iterator

from stanchion.offers.fleet import Agents, Columns, Fleet, Grouping, first_of
from stanchion.offers.gauges import Minimums, minimums_of, minimums_tell_all
from stanchion.offers.jobs import Job
from stanchion.offers.plans import Miss, Tally, Unplaced
from stanchion.offers.reasons import NoDisk, Reason, Shortage, TooFewPorts


class Explainer:
    """For use once nothing more will be placed."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._columns = Columns(fleet.agents)
        # An agent has a pool for each role that it is offered to, but is tallied once.
        by_id = Grouping([agent.site.agent for agent in fleet.agents])
        self._twins = [g for g in map(by_id.having, by_id.distinct) if g.bit_count() > 1]

    def explain(self, job: Job, count: int) -> Unplaced:
        minimums = minimums_of(job.request)
        kinds: dict[str, tuple[Reason, Agents]] = {}
        for reason, refusing in self._refusals(job, minimums):
            example, others = kinds.get(reason.kind, (reason, 0))
            kinds[reason.kind] = min(example, reason, key=_gap), others | refusing
        tallies = [Tally(self._count(refusing), reason) for reason, refusing in kinds.values()]
        tallies.sort(key=lambda tally: -tally.agents)
        fewest = self._in_fewest([refusing for _, refusing in kinds.values()])
        close = [self._fleet.agents[position] for position in self._closest(fewest, minimums)]
        misses = [Miss(agent.site, tuple(job.refusals(agent))) for agent in close]
        nearest = min(misses, key=lambda miss: sum(map(_gap, miss.reasons)))
        return Unplaced(job.service.name, count, tuple(tallies), nearest)

    def _refusals(self, job: Job, minimums: Minimums) -> Iterator[tuple[Reason, Agents]]:
        """Reasons, each with some of the agents that have one of its kind."""
        fleet, request = self._fleet, job.request
        if minimums_tell_all(request):
            samples = [
                (n, alike)
                for alike in self._alike(minimums)
                for n in self._closest(alike, minimums)
            ]
        else:
            samples = [(position, 1 << position) for position in range(len(fleet.agents))]
        for position, alike in samples:
            for reason in fleet.agents[position].stock.shortfalls(request):
                yield reason, alike
        yield from ((bar, barred) for bar, barred in fleet.bars if job.barred_by(bar))
        for condition in job.conditions:
            if refusing := fleet.everyone ^ fleet.allowed_by(condition):
                value = fleet.by(condition.field).values[first_of(refusing)]
                yield condition.reason(value), refusing
        for position, agent in enumerate(fleet.agents if job.rules else ()):
            yield from ((reason, 1 << position) for reason in job.vetoes(agent))

    def _alike(self, minimums: Minimums) -> list[Agents]:
        """The agents, divided by which of the minimums they miss."""
        classes = [self._fleet.everyone]
        for gauge, least in minimums:
            short = self._columns[gauge].short_of(least)
            classes = [part for each in classes for part in (each & short, each & ~short) if part]
        return classes

    def _in_fewest(self, sets: list[Agents]) -> Agents:
        """The agents that are in the fewest of the sets."""
        by_count = [self._fleet.everyone]
        for members in sets:
            pairs = zip([*by_count, 0], [0, *by_count], strict=True)
            by_count = [same & ~members | one_fewer & members for same, one_fewer in pairs]
        return next(filter(None, by_count))

    def _closest(self, among: Agents, minimums: Minimums) -> list[int]:
        """The position of the first agent, and of the one that misses each minimum by the least."""
        closest = [self._columns[gauge].closest_to(least, among) for gauge, least in minimums]
        return sorted({first_of(among), *(each for each in closest if each is not None)})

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
