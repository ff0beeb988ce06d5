"""Each operator, as Marathon has it."""

import pytest
from msgspec.structs import replace
from returns.pipeline import is_successful

from stanchion.offers.peers import NO_PEERS, Peers
from stanchion.offers.placer import evaluate, place
from stanchion.offers.plans import Demand
from stanchion.values.needs import Strategy
from stanchion.values.offers import Site, attribute_text
from tests.offers.builders import hosts, pool, service, site


def passes(constraint, agent, peers=NO_PEERS):
    return is_successful(evaluate(agent, service(constraint), peers))


@pytest.mark.parametrize(
    ("constraint", "value", "expected"),
    [
        ("CLUSTER r1", "r1", True),
        ("CLUSTER r1", "R1", False),
        ("CLUSTER 1", 1.0, True),
        ("CLUSTER 1.0", 1.0, False),
        ("CLUSTER 1010", 1010.0, True),
        ("CLUSTER 1", 1.0005, True),
        ("CLUSTER 1.101", 1.1005, True),
        ("CLUSTER [1-5,8-9]", ((8, 9), (1, 5)), True),
        ("CLUSTER 3", ((1, 5),), False),
        ("CLUSTER {a,b}", frozenset("ba"), True),
        ("CLUSTER a", frozenset("ba"), False),
        ("IS 0.80", 0.8, True),
        ("IS 0.8001", 0.8, True),
        ("IS 0.81", 0.8, False),
        ("IS 01", 1.0, True),
        ("IS 1e0", 1.0, False),
        ("IS 1.2.0", "1.2.0", True),
        ("IS r.", "r1", False),
        ("LIKE r[1-3]", "r2", True),
        ("LIKE r[1-3]", "r22", False),
        ("LIKE 2", "r2", False),
        ("LIKE a|ab", "ab", True),
        ("LIKE r1", "r1\n", False),
        (r"LIKE \w+", "é", False),
        ("UNLIKE r[1-3]", "r2", False),
        ("UNLIKE r[1-3]", "r22", True),
    ],
)
def test_an_attribute_is_compared_as_whole_text(constraint, value, expected):
    assert passes(f"rack {constraint}", pool("h", rack=attribute_text(value))) == expected


@pytest.mark.parametrize(
    ("constraint", "racks", "allowed"),
    [
        ("UNIQUE", "", "abc"),
        ("UNIQUE", "ab", "c"),
        ("CLUSTER", "", "abc"),
        ("CLUSTER", "bb", "b"),
        ("MAX_PER 2", "aab", "bc"),
        ("MAX_PER 0", "a", "bc"),
        ("GROUP_BY", "a", "abc"),
        ("GROUP_BY", "aab", "bc"),
        ("GROUP_BY", "aabbc", "c"),
        ("GROUP_BY", "abc", "abc"),
        ("GROUP_BY 3", "ab", "c"),
        ("GROUP_BY 2", "ab", "abc"),
        ("GROUP_BY 4", "abc", ""),
        ("GROUP_BY", "aabbccz", ""),
    ],
)
def test_the_racks_that_peers_leave_open(constraint, racks, allowed):
    peers = Peers.of({"web": [site("x", rack=r) for r in racks], "other": [site("y", rack="c")]})
    assert (
        "".join(r for r in "abc" if passes(f"rack {constraint}", pool("h", rack=r), peers))
        == allowed
    )


@pytest.mark.parametrize("field", ["rack", "@region", "@zone"])
@pytest.mark.parametrize(
    "rest",
    [
        "UNIQUE",
        "CLUSTER",
        "CLUSTER a",
        "GROUP_BY",
        "LIKE .*",
        "MAX_PER 9",
        "IS a",
        "WITH db",
        "AWAY_FROM db",
    ],
)
def test_only_unlike_passes_an_agent_without_the_field(field, rest):
    assert not passes(f"{field} {rest}", pool("h"))
    assert passes(f"{field} UNLIKE .*", pool("h"))


def test_bare_region_and_zone_are_attributes_and_of_a_repeated_one_the_first_counts():
    attributes = (("zone", "first"), ("zone", "second"), ("hostname", "alias"))
    agent = replace(pool("h"), site=Site("id", "h", attributes, "east", "a"))
    for constraint in ("zone IS first", "@zone IS a", "hostname IS h", "@hostname IS h"):
        assert passes(constraint, agent)
    for constraint in ("zone IS second", "zone IS a", "region IS east", "hostname IS alias"):
        assert not passes(constraint, agent)
    peers = Peers.of({"web": [agent.site]})
    assert not passes("@hostname UNIQUE", agent, peers)
    assert passes("zone UNIQUE", replace(agent, site=Site("2", "g", (("zone", "second"),))), peers)


def test_unique_holds_across_the_pools_of_one_host():
    pools = [pool("a", role="x"), pool("a", role="y"), pool("b")]
    assert hosts(service("hostname UNIQUE"), 3, pools) == ["a", "b"]


@pytest.mark.parametrize("strategy", Strategy)
def test_group_by_uses_every_group_on_offer_even_with_no_number(strategy):
    pools = [pool("big", 64, zone="a"), pool("b", 2, zone="b"), pool("c", 2, zone="c")]
    found = hosts(service("@zone GROUP_BY", strategy=strategy), 6, pools)
    assert sorted(found) == ["b", "b", "big", "big", "c", "c"]


def test_group_by_stops_when_the_smallest_group_is_full():
    pools = [pool("a", 64, zone="a"), pool("b", 1, zone="b")]
    assert sorted(hosts(service("@zone GROUP_BY"), 6, pools)) == ["a", "a", "b"]


def test_a_group_that_one_group_by_refused_is_tried_again_once_the_others_catch_up():
    pools = [pool("x", rack="1", zone="a"), pool("y", 1, rack="2", zone="b")]
    peers = Peers.of(
        {"web": [site("p", rack="2", zone="a"), site("q", zone="a"), site("r", zone="b")]}
    )
    both = service("rack GROUP_BY", "@zone GROUP_BY")
    assert hosts(both, 2, pools, peers) == ["y", "x"]


def test_with_is_served_as_soon_as_a_later_demand_has_placed_the_other_service():
    sidecar, db, rival = service("hostname WITH db"), service(name="db"), service(name="rival")
    plan = place([Demand(each, 1) for each in (sidecar, db, rival)], [pool("a", 2)])
    assert [placed.service for placed in plan.placed] == ["db", "web"]


def test_with_waits_while_the_other_service_is_nowhere():
    assert hosts(service("hostname WITH db"), 1, [pool("a"), pool("b")]) == []


def test_away_from_binds_the_other_service_in_the_same_plan():
    demands = [Demand(service("hostname AWAY_FROM db"), 1), Demand(service(name="db"), 1)]
    (unplaced,) = place(demands, [pool("a")]).unplaced
    assert str(unplaced.nearest) == "a: hostname shunned by web: a has an instance of web"


def test_away_from_binds_the_other_service_for_as_long_as_it_is_heeded():
    web, db, pools = service("hostname AWAY_FROM db"), service(name="db"), [pool("a")]
    peers = Peers.of({"web": [site("a")]})
    assert hosts(db, 1, pools, peers.heed(web)) == []
    assert peers.heed(web).unheed(web) == peers
    assert hosts(db, 1, pools, peers) == ["a"]
