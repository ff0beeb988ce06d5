"""What each constraint operator means."""

import re
from collections.abc import Callable

from stanchion.offers.census import Census, Headcount
from stanchion.offers.peers import field_of
from stanchion.offers.reasons import Reason, Shunned, Unmet
from stanchion.values.needs import Constraint, Operator
from stanchion.values.offers import attribute_text
from stanchion.values.services import Service

# Each is given the number of peers that share the agent's value, all the peers, and the operand.
_BY_PEERS: dict[Operator, Callable[[int, Headcount, str | None], bool]] = {
    Operator.UNIQUE: lambda size, peers, _: not size,
    Operator.CLUSTER: lambda size, peers, _: size > 0 or not peers.groups(),
    Operator.GROUP_BY: lambda size, peers, least: (
        not size or peers.groups(size) == peers.groups() >= int(least or 0)
    ),
    Operator.MAX_PER: lambda size, peers, most: not size or size < int(most or 0),
    Operator.WITH: lambda size, peers, _: size > 0,
    Operator.AWAY_FROM: lambda size, peers, _: not size,
}

_DECIMAL = re.compile(r"[0-9]+(\.[0-9]+)?")


class Equals:
    """IS, and CLUSTER with a value."""

    __slots__ = ("constraint", "field", "text")

    def __init__(self, constraint: Constraint) -> None:
        self.constraint = constraint
        self.field = field_of(constraint.field)
        self.text = constraint.value or ""
        if constraint.operator is Operator.IS and _DECIMAL.fullmatch(self.text):
            self.text = attribute_text(float(self.text))

    def allows(self, value: str | None) -> bool:
        return value == self.text

    def reason(self, value: str | None) -> Reason:
        return Unmet(self.constraint, value)


class Matches:
    """LIKE and UNLIKE."""

    __slots__ = ("_pattern", "_wanted", "constraint", "field")

    def __init__(self, constraint: Constraint) -> None:
        self.constraint = constraint
        self.field = field_of(constraint.field)
        # Java's \d, \w and \s, which Marathon's users write, know only ASCII.
        self._pattern = re.compile(constraint.value or "", re.ASCII)
        self._wanted = constraint.operator is Operator.LIKE

    def allows(self, value: str | None) -> bool:
        return (value is not None and self._pattern.fullmatch(value) is not None) == self._wanted

    def reason(self, value: str | None) -> Reason:
        return Unmet(self.constraint, value)


class Counts:
    """An operator that counts the instances of a service."""

    __slots__ = ("_test", "constraint", "field", "peers", "service")

    def __init__(self, constraint: Constraint, service: str, census: Census) -> None:
        self.constraint = constraint
        self.field = field_of(constraint.field)
        self.service = service
        self.peers = census.headcount(service, self.field)
        self._test = _BY_PEERS[constraint.operator]

    def allows(self, value: str | None) -> bool:
        if value is None:
            return False
        return self._test(self.peers.size(value), self.peers, self.constraint.value)

    def allows_empty(self) -> bool:
        """The verdict on every value that no peer has."""
        return self._test(0, self.peers, self.constraint.value)

    def reason(self, value: str | None) -> Reason:
        return Unmet(self.constraint, value, None if value is None else self.peers.size(value))


class Shunning(Counts):
    """Another service's AWAY_FROM, seen from the service that it names."""

    __slots__ = ()

    def allows(self, value: str | None) -> bool:
        return value is None or super().allows(value)

    def reason(self, value: str | None) -> Reason:
        return Shunned(self.service, self.field, value or "")


Condition = Equals | Matches | Counts
"""A constraint, ready to judge an agent by its value of `field`."""


def conditions_on(service: Service, census: Census) -> list[Condition]:
    conditions: list[Condition] = []
    for constraint in service.constraints:
        match constraint.operator:
            case "IS":
                conditions.append(Equals(constraint))
            case "CLUSTER" if constraint.value:
                conditions.append(Equals(constraint))
            case "LIKE" | "UNLIKE":
                conditions.append(Matches(constraint))
            case "WITH" | "AWAY_FROM":
                conditions.append(Counts(constraint, constraint.value or "", census))
            case _:
                conditions.append(Counts(constraint, service.name, census))
    if service.name in census.peers.shunned:
        for other, field in sorted(census.peers.shunned[service.name]):
            conditions.append(Shunning(Constraint(field, Operator.AWAY_FROM, other), other, census))
    return conditions
