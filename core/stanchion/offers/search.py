"""Choosing an agent for each instance, without asking every agent about every task.

The sets of agents here only narrow the search. Whether a task fits is decided by `Job.fits`.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import log2

from stanchion.offers.census import Census, Headcount
from stanchion.offers.constraints import Counts
from stanchion.offers.fleet import Agents, Columns, Fleet, agents_at, first_of
from stanchion.offers.gauges import Gauge, Minimums, minimums_of
from stanchion.offers.jobs import Candidate, Job, Score
from stanchion.offers.peers import HOSTNAME
from stanchion.values.needs import Operator, Strategy

RUNGS_PER_DOUBLING = 8
MB_PER_CPU = 4096


def rung_of(amount: int) -> int:
    """Amounts within about a tenth of each other share a rung."""
    return int(log2(amount + 1) * RUNGS_PER_DOUBLING)


def room_of(agent: Candidate) -> int:
    """Free cpus or mem, whichever is scarcer, per task if this plan gave the agent one more.

    By free resources alone, spreading would leave small agents idle beside crowded large ones.
    """
    free = agent.stock.free
    cpus, mem = free.get("cpus", 0) * MB_PER_CPU, free.get("mem", 0)
    return rung_of((cpus if cpus < mem else mem) // (agent.stock.tasks + 1))


def by_score(job: Job, wanted: int, agents: Sequence[Candidate], score: Score) -> Iterator[int]:
    """Like `Search.choose`. A score may depend on anything, so it is always worked out afresh."""
    for _ in range(wanted):
        fitting = [position for position, agent in enumerate(agents) if job.fits(agent)]
        if not fitting:
            return
        yield max(fitting, key=lambda position: score(job.service, agents[position]))


class Ladder:
    """Agents ranked by a whole number."""

    __slots__ = ("_order", "_rungs")

    def __init__(self) -> None:
        self._rungs: dict[int, Agents] = {}
        self._order: list[int] = []

    def add(self, agents: Agents, rung: int) -> None:
        if rung in self._rungs:
            self._rungs[rung] |= agents
        else:
            self._rungs[rung] = agents
            insort(self._order, rung)

    def move(self, agents: Agents, old: int, new: int) -> None:
        self._rungs[old] ^= agents
        if not self._rungs[old]:
            del self._rungs[old]
            self._order.remove(old)
        self.add(agents, new)

    def best(self, among: Agents, highest: bool = False) -> Agents:
        rungs = self._rungs
        for rung in reversed(self._order) if highest else self._order:
            if found := rungs[rung] & among:
                return found
        return 0


class Crowding(Ladder):
    """Agents ranked by how many of a service's instances share their value of a field."""

    __slots__ = ("_grouping", "_peers")

    def __init__(self, peers: Headcount, fleet: Fleet) -> None:
        super().__init__()
        self._peers = peers
        self._grouping = grouping = fleet.by(peers.field)
        self.add(fleet.everyone, 0)
        for value in peers.occupied(grouping.distinct):
            self.move(grouping.having(value), 0, peers.size(value))

    def count_in(self, position: int) -> Agents:
        """Catches up with an instance that the census has just counted. Returns its group."""
        value = self._grouping.values[position] or ""
        group, size = self._grouping.having(value), self._peers.size(value)
        self.move(group, size - 1, size)
        return group


class Search:
    def __init__(self, fleet: Fleet, census: Census) -> None:
        self._fleet = fleet
        self._census = census
        self._room = [room_of(agent) for agent in fleet.agents]
        self._by_room = Ladder()
        for position, room in enumerate(self._room):
            self._by_room.add(1 << position, room)
        hosts, agents = census.peers.hosts, enumerate(fleet.agents)
        self._in_use = agents_at(n for n, agent in agents if agent.site.hostname in hosts)
        self._columns = Columns(fleet.agents)
        """Asked only about idle agents, which still have all that they offered."""
        self._may_reach: dict[Gauge, dict[int, Agents]] = defaultdict(lambda: {0: fleet.everyone})
        """For a gauge and a rung, the agents that have not yet been found to fall short of it."""

    def choose(self, job: Job, wanted: int) -> Iterator[int]:
        """The position of the best agent for each instance in turn, while any fits.

        The caller takes each instance's slices and counts it before it asks for the next.
        """
        minimums, spread = minimums_of(job.request), job.service.strategy is Strategy.SPREAD
        crowdings = self._crowdings(job, spread, wanted)
        candidates, best, progress = self._candidates(job, minimums), 0, False
        while wanted:
            if not candidates:
                if not progress:
                    return
                # GROUP_BY, or a caller's rule, may now allow an agent that it refused.
                candidates, progress = self._candidates(job, minimums), False
                continue
            if not best:
                best = candidates
                for crowding in crowdings:
                    best = crowding.best(best)
                best = self._spread(best) if spread else self._pack(best, minimums, wanted)
            position = first_of(best)
            if job.fits(self._fleet.agents[position]):
                yield position
                wanted, progress = wanted - 1, True
                self._rank_again(position)
                for crowding in crowdings:
                    best ^= best & crowding.count_in(position)
            else:
                candidates ^= candidates & self._ruled_out(job, minimums, position)
                best &= candidates

    def _spread(self, among: Agents) -> Agents:
        return self._by_room.best(among, highest=True)

    def _pack(self, among: Agents, minimums: Minimums, wanted: int) -> Agents:
        """The fullest agents in use; else the smallest with room for all; else the largest."""
        if in_use := among & self._in_use:
            return self._by_room.best(in_use)
        ample = among
        for gauge, least in minimums:
            ample &= ~self._columns[gauge].short_of(least * wanted)
        return 1 << first_of(self._by_room.best(ample) if ample else self._spread(among))

    def _rank_again(self, position: int) -> None:
        room, agent = room_of(self._fleet.agents[position]), 1 << position
        self._in_use |= agent
        if room != self._room[position]:
            self._by_room.move(agent, self._room[position], room)
            self._room[position] = room

    def _crowdings(self, job: Job, spread: bool, wanted: int) -> list[Crowding]:
        name = job.service.name
        if wanted == 1 and not self._census.knows(name):
            return []
        fields = [condition.field for condition in job.counting(Operator.GROUP_BY)]
        if spread:
            fields.append(HOSTNAME)
        return [Crowding(self._census.headcount(name, field), self._fleet) for field in fields]

    def _candidates(self, job: Job, minimums: Minimums) -> Agents:
        fleet = self._fleet
        candidates = fleet.everyone
        for gauge, least in minimums:
            rung, rungs = rung_of(least), self._may_reach[gauge]
            if rung not in rungs:
                rungs[rung] = rungs[max(lower for lower in rungs if lower < rung)]
            candidates &= rungs[rung]
        for bar, barred in fleet.bars:
            if job.barred_by(bar):
                candidates &= ~barred
        for condition in job.conditions:
            # A group that is too large now may be the smallest a few instances on.
            if condition.constraint.operator is not Operator.GROUP_BY:
                candidates &= fleet.allowed_by(condition)
        return candidates

    def _ruled_out(self, job: Job, minimums: Minimums, position: int) -> Agents:
        """An agent that has refused, with those that would for the same reason."""
        fleet = self._fleet
        for condition in job.conditions:
            grouping = fleet.by(condition.field)
            if not condition.allows(grouping.values[position]):
                if isinstance(condition, Counts) and not condition.allows_empty():
                    return fleet.everyone ^ fleet.allowed_by(condition)
                return grouping.having(grouping.values[position])
        others = fleet.everyone ^ 1 << position
        for gauge, least in minimums:
            if (reading := gauge.read(fleet.agents[position].stock)) < least:
                reached, rungs = rung_of(reading), self._may_reach[gauge]
                for rung in rungs:
                    if rung > reached:
                        rungs[rung] &= others
        return 1 << position
