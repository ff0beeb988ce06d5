"""Choosing an agent for each instance, without asking every agent about every task.

The sets of agents here only narrow the search. Whether a task fits is decided by `Job.fits`.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import log2

from stanchion.offers.census import Census, Headcount
from stanchion.offers.jobs import Candidate, Job, Score
from stanchion.offers.peers import HOSTNAME
from stanchion.offers.roster import Agents, Roster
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

    def __init__(self, peers: Headcount, roster: Roster) -> None:
        super().__init__()
        self._peers = peers
        self._grouping = grouping = roster.by(peers.field)
        self.add(roster.everyone, 0)
        for value in peers.occupied(grouping.distinct):
            self.move(grouping.having(value), 0, peers.size(value))

    def count_in(self, position: int) -> Agents:
        """Catches up with an instance that the census has just counted. Returns its group."""
        value = self._grouping.values[position] or ""
        group, size = self._grouping.having(value), self._peers.size(value)
        self.move(group, size - 1, size)
        return group


class Search:
    def __init__(self, roster: Roster, census: Census) -> None:
        self._roster = roster
        self._census = census
        self._room = [room_of(agent) for agent in roster.agents]
        self._by_room = Ladder()
        for position, room in enumerate(self._room):
            self._by_room.add(1 << position, room)
        self._may_have: dict[str, dict[int, Agents]] = defaultdict(lambda: {0: roster.everyone})
        """For a resource and a rung, the agents that have not yet been found to fall short."""

    def choose(self, job: Job, wanted: int) -> Iterator[int]:
        """The position of the best agent for each instance in turn, while any fits.

        The caller takes each instance's slices and counts it before it asks for the next.
        """
        agents, rooms, by_room = self._roster.agents, self._room, self._by_room
        spread = job.service.strategy is Strategy.SPREAD
        crowdings = self._crowdings(job, spread, wanted)
        candidates, best, retry = self._candidates(job), 0, False
        while wanted:
            if not best:
                if not candidates:
                    if not retry:
                        return
                    candidates, retry = self._candidates(job), False
                    continue
                best = candidates
                for crowding in crowdings:
                    best = crowding.best(best)
                best = by_room.best(best, spread)
            bit = best & -best
            position = bit.bit_length() - 1
            agent = agents[position]
            if not job.fits(agent):
                candidates ^= candidates & self._ruled_out(job, position)
                best &= candidates
                continue
            yield position
            wanted -= 1
            retry = True
            room = room_of(agent)
            if room != rooms[position]:
                by_room.move(bit, rooms[position], room)
                rooms[position] = room
            for crowding in crowdings:
                best ^= best & crowding.count_in(position)

    def _crowdings(self, job: Job, spread: bool, wanted: int) -> list[Crowding]:
        name = job.service.name
        if wanted == 1 and not self._census.knows(name):
            return []
        fields = [condition.field for condition in job.counting(Operator.GROUP_BY)]
        if spread:
            fields.append(HOSTNAME)
        return [Crowding(self._census.headcount(name, field), self._roster) for field in fields]

    def _candidates(self, job: Job) -> Agents:
        roster = self._roster
        candidates = roster.everyone
        for name, amount in job.order.totals:
            rung, rungs = rung_of(amount), self._may_have[name]
            if rung not in rungs:
                rungs[rung] = rungs[max(lower for lower in rungs if lower < rung)]
            candidates &= rungs[rung]
        for bar, barred in roster.bars:
            if job.barred_by(bar):
                candidates &= ~barred
        for condition in job.conditions:
            # A group that is too large now may be the smallest a few instances on.
            if condition.constraint.operator is not Operator.GROUP_BY:
                candidates &= roster.allowed_by(condition)
        return candidates

    def _ruled_out(self, job: Job, position: int) -> Agents:
        """An agent that has refused, with those that would for the same reason."""
        for condition in job.conditions:
            grouping = self._roster.by(condition.field)
            if not condition.allows(grouping.values[position]):
                return grouping.having(grouping.values[position])
        free, bit = self._roster.agents[position].stock.free, 1 << position
        others = self._roster.everyone ^ bit
        for name, amount in job.order.totals:
            if free.get(name, 0) < amount:
                has, rungs = rung_of(free.get(name, 0)), self._may_have[name]
                for rung in rungs:
                    if rung > has:
                        rungs[rung] &= others
        return bit
