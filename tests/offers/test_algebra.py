from collections import Counter
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from stanchion.values import ranges
from stanchion.values.resources import contains, merge, milli, subtract, total, units
from stanchion_contracts import strategies
from tests.offers.reference import numbers_in

sets = strategies.resource_sets()


def atoms(resources):
    """The resources as a bag of the smallest pieces that they can be split into."""
    bag = Counter()
    for resource in resources:
        if not resource.divisible:
            bag[resource.kind, resource.amount] += 1
        elif isinstance(resource.amount, int):
            bag[resource.kind] += resource.amount
        else:
            items = numbers_in(resource.amount) if resource.name == "ports" else resource.amount
            bag |= Counter((resource.kind, item) for item in items)
    return bag


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 5))))
def test_coalescing_keeps_the_numbers_and_leaves_a_gap_between_ranges(starts):
    spans = [(begin, begin + length) for begin, length in starts]
    joined = ranges.coalesce(spans)
    assert numbers_in(joined) == numbers_in(spans)
    assert ranges.size(joined) == len(numbers_in(spans))
    assert all(a[1] + 1 < b[0] for a, b in pairwise(joined))


@given(strategies.ranges(), strategies.ranges())
def test_removing_ranges_is_set_difference(held, removed):
    left = ranges.without(held, removed)
    assert numbers_in(left) == numbers_in(held) - numbers_in(removed)
    assert left == ranges.coalesce(left)


@given(st.lists(strategies.resources()))
def test_merging_loses_nothing_and_leaves_one_of_each_divisible_kind(resources):
    merged = merge(resources)
    assert atoms(merged) == atoms(resources)
    assert merge(merged) == merged
    kinds = [resource.kind for resource in merged if resource.divisible]
    assert len(kinds) == len(set(kinds))


@given(sets, sets, sets)
def test_the_sum_is_commutative_and_associative(a, b, c):
    assert Counter(merge(a + b)) == Counter(merge(b + a))
    assert merge(merge(a + b) + c) == merge(a + merge(b + c))


@given(sets, sets)
def test_a_sum_contains_its_parts_and_subtracting_one_takes_just_that(a, b):
    both = merge(a + b)
    assert contains(both, a)
    assert atoms(subtract(both, b)) == atoms(both) - atoms(b)
    assert Counter(merge(subtract(both, b) + b)) == Counter(both)
    assert total(both, "cpus") == total(a, "cpus") + total(b, "cpus")


@given(sets)
def test_nothing_is_the_identity_and_a_set_less_itself(a):
    assert subtract(a, ()) == a
    assert subtract(a, a) == ()


@given(sets, sets)
def test_containing_is_having_every_piece(a, b):
    assert contains(a, b) == (atoms(a) >= atoms(b))


@given(strategies.disks().filter(lambda disk: disk.amount > 1))
def test_only_a_divisible_disk_gives_up_a_part(disk):
    assert contains((disk,), [replace(disk, amount=disk.amount - 1)]) == disk.divisible


@given(st.integers(0, 10**12))
def test_thousandths_survive_being_written_and_read(thousandths):
    assert milli(float(units(thousandths))) == thousandths
