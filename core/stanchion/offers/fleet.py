"""The agents of a plan, as sets that can be intersected all at once.

A set of agents is an integer with one bit for each. Asking thousands of agents a question then
costs one `&`, where a loop would cost thousands of steps.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate
from operator import or_

from stanchion.offers.constraints import Condition, Counts, Equals
from stanchion.offers.gauges import Gauge
from stanchion.offers.jobs import Candidate
from stanchion.offers.peers import value_at
from stanchion.offers.reasons import Reason
from stanchion.values.needs import Constraint

Agents = int

_STRIDE = 32


def agents_at(positions: Iterable[int]) -> Agents:
    return sum(1 << position for position in positions)


def first_of(agents: Agents) -> int:
    """The position of the one that was offered first."""
    return (agents & -agents).bit_length() - 1


class Grouping:
    """The agents by their value of one field."""

    __slots__ = ("_groups", "values")

    def __init__(self, values: list[str | None]) -> None:
        self.values = values
        """By position."""
        # Kept shifted down, or a group for each host would take the square of their number.
        self._groups: dict[str | None, tuple[int, Agents]] = {}
        for position, value in enumerate(values):
            lowest, group = self._groups.get(value, (position, 0))
            self._groups[value] = lowest, group | 1 << position - lowest

    @property
    def distinct(self) -> Collection[str | None]:
        return self._groups

    def having(self, value: str | None) -> Agents:
        lowest, group = self._groups.get(value, (0, 0))
        return group << lowest


class Column:
    """The agents in order of their readings of one gauge."""

    def __init__(self, amounts: list[int]) -> None:
        self._positions = sorted(range(len(amounts)), key=lambda n: (amounts[n], -n))
        self._amounts = sorted(amounts)
        strides = (self._positions[n : n + _STRIDE] for n in range(0, len(amounts), _STRIDE))
        self._poorest = list(accumulate(map(agents_at, strides), or_, initial=0))
        """The first 0, 32, 64... of them. A set for every count would take too much memory."""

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


class Columns(dict[Gauge, Column]):
    """A column for each gauge, which stays as it was when it was first asked for."""

    def __init__(self, agents: Sequence[Candidate]) -> None:
        self._agents = agents

    def __missing__(self, gauge: Gauge) -> Column:
        self[gauge] = Column([gauge.read(agent.stock) for agent in self._agents])
        return self[gauge]


class Fleet:
    def __init__(self, agents: Sequence[Candidate]) -> None:
        self.agents = agents
        self.everyone: Agents = (1 << len(agents)) - 1
        kinds: dict[str, tuple[Reason, Agents]] = {}
        for position, agent in enumerate(agents):
            for bar in agent.bars:
                example, barred = kinds.get(bar.kind, (bar, 0))
                kinds[bar.kind] = example, barred | 1 << position
        self.bars = list(kinds.values())
        """An example of each kind of bar, and the agents that have one."""
        self._groupings: dict[str, Grouping] = {}
        self._matching: dict[Constraint, Agents] = {}

    def by(self, field: str) -> Grouping:
        if field not in self._groupings:
            values = [value_at(agent.site, field) for agent in self.agents]
            self._groupings[field] = Grouping(values)
        return self._groupings[field]

    def allowed_by(self, condition: Condition) -> Agents:
        grouping = self.by(condition.field)
        if isinstance(condition, Equals):
            return grouping.having(condition.text)
        if isinstance(condition, Counts):
            usual = condition.allows_empty()
            values = None, *condition.peers.occupied(grouping.distinct)
            odd = sum(grouping.having(v) for v in values if condition.allows(v) != usual)
            return self.everyone ^ odd if usual else odd
        if condition.constraint not in self._matching:
            matching = filter(condition.allows, grouping.distinct)
            self._matching[condition.constraint] = sum(map(grouping.having, matching))
        return self._matching[condition.constraint]
