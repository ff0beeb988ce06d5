"""What each constraint operator means."""

import re
from collections.abc import Callable

from stanchion.offers.census import Census, Headcount
from stanchion.offers.peers import field_of
from stanchion.offers.reasons import Reason, Shunned, Unmet
from stanchion.values.needs import Constraint, Operator
from stanchion.values.offers import attribute_text

_DECIMAL = re.compile(r"[0-9]+(\.[0-9]+)?")


def _matches(value: str, pattern: str) -> bool:
    # Java's \d, \w and \s, which Marathon's users write, know only ASCII.
    return re.fullmatch(pattern, value, re.ASCII) is not None


def _is(value: str, operand: str) -> bool:
    return value == (attribute_text(float(operand)) if _DECIMAL.fullmatch(operand) else operand)


def _is_smallest_group(size: int, peers: Headcount, operand: str) -> bool:
    return not size or peers.groups(size) == peers.groups() >= int(operand or 0)


_BY_TEXT: dict[Operator, Callable[[str, str], bool]] = {
    Operator.CLUSTER: lambda value, operand: value == operand,
    Operator.LIKE: _matches,
    Operator.UNLIKE: lambda value, pattern: not _matches(value, pattern),
    Operator.IS: _is,
}

# Each is given the number of peers that share the agent's value.
_BY_PEERS: dict[Operator, Callable[[int, Headcount, str], bool]] = {
    Operator.UNIQUE: lambda size, peers, operand: not size,
    Operator.CLUSTER: lambda size, peers, operand: size > 0 or not peers.groups(),
    Operator.GROUP_BY: _is_smallest_group,
    Operator.MAX_PER: lambda size, peers, operand: not size or size < int(operand),
    Operator.WITH: lambda size, peers, operand: size > 0,
    Operator.AWAY_FROM: lambda size, peers, operand: not size,
}

_ON_ANOTHER_SERVICE = frozenset({Operator.WITH, Operator.AWAY_FROM})


class Condition:
    """A constraint, bound to the peers that it counts."""

    __slots__ = ("constraint", "field", "peers")

    def __init__(self, constraint: Constraint, service: str, census: Census) -> None:
        self.constraint = constraint
        self.field = field_of(constraint)
        self.peers: Headcount | None = None
        """None if the agent's value alone decides."""
        operator, operand = constraint.operator, constraint.value
        if operator in _ON_ANOTHER_SERVICE:
            self.peers = census.headcount(operand or "", self.field)
        elif operator in _BY_PEERS and not (operator in _BY_TEXT and operand):
            self.peers = census.headcount(service, self.field)

    def allows(self, value: str | None) -> bool:
        operator, operand = self.constraint.operator, self.constraint.value or ""
        if value is None:
            return operator is Operator.UNLIKE
        if self.peers is None:
            return _BY_TEXT[operator](value, operand)
        return _BY_PEERS[operator](self.peers.size(value), self.peers, operand)

    def reason(self, value: str | None) -> Reason:
        size = self.peers.size(value) if self.peers and value is not None else None
        return Unmet(self.constraint, value, size)


class Shunning(Condition):
    """Another service's AWAY_FROM, seen from the service that it names."""

    __slots__ = ()

    def allows(self, value: str | None) -> bool:
        return value is None or super().allows(value)

    def reason(self, value: str | None) -> Reason:
        return Shunned(self.constraint.value or "", value or "")


def conditions_on(
    service: str, constraints: tuple[Constraint, ...], census: Census
) -> list[Condition]:
    conditions = [Condition(constraint, service, census) for constraint in constraints]
    if service in census.peers.shunned:
        for other, field in sorted(census.peers.shunned[service]):
            conditions.append(
                Shunning(Constraint(field, Operator.AWAY_FROM, other), service, census)
            )
    return conditions
