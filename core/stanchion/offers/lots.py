"""One kind of a scalar, or one run of ports, while tasks are being cut from it."""

from collections.abc import Iterable
from operator import attrgetter

from stanchion.values.resources import Resource, merge

LABELLED, RESERVED, UNRESERVED = range(3)


class Lot:
    __slots__ = ("first", "left", "rank", "resource")

    def __init__(self, resource: Resource, left: int, first: int = 0) -> None:
        self.resource = resource
        self.left = left
        self.first = first
        """The lowest port."""
        self.rank = UNRESERVED
        """The lowest is used first, which leaves free what most others can use."""
        if resource.reservations:
            self.rank = LABELLED if resource.reservations[-1].labels else RESERVED

    @property
    def labelled(self) -> bool:
        return self.rank == LABELLED

    def serves(self, roles: tuple[str, ...]) -> bool:
        """An instance's own reservation also counts as the role that it was made from."""
        if not roles or self.resource.role in roles:
            return True
        beneath = self.resource.reservations[:-1]
        return self.labelled and (beneath[-1].role if beneath else "*") in roles

    def holds(self, port: int) -> bool:
        return self.first <= port < self.first + self.left

    def cut(self, amount: int) -> Resource:
        self.left -= amount
        whole = self.resource
        return Resource(whole.name, amount, whole.reservations, whole.source)

    def cut_ports(self, count: int) -> Resource:
        """The lowest ones."""
        first = self.first
        self.first += count
        self.left -= count
        return Resource("ports", ((first, first + count - 1),), self.resource.reservations)


def lots_of(scalars: Iterable[Resource]) -> list[Lot]:
    """A lot for each kind, in the order of use."""
    lots = [Lot(each, each.amount) for each in merge(scalars) if isinstance(each.amount, int)]
    return sorted(lots, key=attrgetter("rank"))
