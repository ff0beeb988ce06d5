from collections import Counter

import pytest
from msgspec.structs import replace

from stanchion.offers.peers import Peers
from stanchion.offers.placer import evaluate, place
from stanchion.offers.plans import Demand, Plan, Unplaced
from stanchion.offers.reasons import Shortage, Vetoed
from stanchion.values.needs import Strategy
from stanchion.values.offers import MAINTENANCE_LEAD_S, Window, pool_offers
from stanchion.values.resources import Reservation, Resource, subtract
from tests.benchmarks.placement import decoded, workload
from tests.offers.builders import hosts, pool, service, site

PACKED = service(strategy=Strategy.PACK)


def test_spread_keeps_instances_apart_before_it_looks_at_room():
    pools = [pool("small", 2), pool("big", 64), pool("medium", 8)]
    assert hosts(service(), 4, pools) == ["big", "medium", "small", "big"]
    assert hosts(service(), 1, pools, Peers.of({"web": [site("big")]})) == ["medium"]


def test_spread_shares_different_services_out_by_room():
    demands = [Demand(service(name=str(n), cpus=0.1), 1) for n in range(12)]
    plan = place(demands, [pool("small", 16), pool("big", 48)])
    assert Counter(placed.pool.site.hostname for placed in plan.placed) == {"small": 3, "big": 9}


def test_pack_opens_the_smallest_agent_that_holds_the_rest_or_else_the_largest():
    pools = [pool("medium", 4), pool("big", 8), pool("small", 2)]
    assert hosts(PACKED, 1, pools) == ["small"]
    assert hosts(PACKED, 3, pools) == ["medium"] * 3
    assert hosts(PACKED, 10, pools) == ["big"] * 8 + ["small"] * 2


def test_pack_fills_the_agents_that_any_service_uses_before_it_opens_another():
    pools = [pool("idle", 4), pool("roomy", 2), pool("tight", 1)]
    peers = Peers.of({"db": [site("roomy"), site("tight")]})
    assert hosts(PACKED, 4, pools, peers) == ["tight", "roomy", "roomy", "idle"]


@pytest.mark.parametrize("strategy", Strategy)
def test_of_equal_agents_the_first_offered_wins(strategy):
    assert hosts(service(strategy=strategy), 1, [pool("b"), pool("a"), pool("c")]) == ["b"]


def test_a_large_demand_that_comes_first_is_not_crowded_out_by_small_ones():
    demands = [Demand(service(name="large", cpus=7), 1), Demand(service(), 8)]
    plan = place(demands, [pool("a")], explain=False)
    assert plan.unplaced == (Unplaced("web", 7),)


def test_somebody_elses_reservation_is_left_alone():
    theirs = Resource("cpus", 8000, (Reservation("db", True, labels=(("owner", "them"),)),))
    assert evaluate(pool("a", 1, theirs), service(cpus=2)).failure() == (
        Shortage("cpus", 2000, 1000),
    )


def test_gpu_agents_are_kept_for_gpu_work():
    pools = [pool("gpu", 8, Resource("gpus", 1000), has_gpus=True)]
    assert hosts(service(), 1, pools) == []
    assert hosts(service(gpus=1), 2, pools) == ["gpu"]


def test_a_remote_agent_takes_only_services_that_constrain_region_or_zone():
    pools = [pool("far", region="west", zone="w1", remote=True)]
    assert hosts(service("hostname UNIQUE"), 1, pools) == []
    assert hosts(service("@zone GROUP_BY"), 1, pools) == ["far"]


@pytest.mark.parametrize(
    ("now", "expected"),
    [(10_000 - MAINTENANCE_LEAD_S - 1, ["a"]), (9_000, []), (10_500, []), (11_000, ["a"])],
)
def test_an_agent_is_avoided_from_shortly_before_its_maintenance_until_the_end(now, expected):
    assert hosts(service(), 1, [pool("a", maintenance=Window(10_000, 11_000))], now=now) == expected


def test_a_rule_sees_what_the_plan_has_left_and_refuses_by_name():
    def headroom(wanted, agent):
        return agent.free("cpus") >= 3

    plan = place([Demand(service(), 9)], [pool("a", 4), pool("b", 3)], rules=[headroom])
    assert len(plan.placed) == 3
    assert plan.unplaced[0].nearest.reasons == (Vetoed("headroom"),)
    assert plan.unplaced[0].reasons[0].agents == 2


def test_a_rule_is_asked_again_once_later_demands_are_placed():
    def beside_db(wanted, agent):
        return wanted.name == "db" or agent.peers("db", "rack") > 0

    demands = [Demand(service(), 1), Demand(service(name="db"), 1)]
    pools = [pool("a", 1, rack="1"), pool("b", 1, rack="2"), pool("c", 1, rack="1")]
    plan = place(demands, pools, rules=[beside_db])
    assert [(p.service, p.pool.site.hostname) for p in plan.placed] == [("db", "a"), ("web", "c")]


def test_a_score_takes_the_place_of_the_strategy():
    def cheapest(wanted, agent):
        return -float(agent.value("price"))

    pools = [pool("dear", price="9"), pool("cheap", 2, price="1")]
    assert hosts(service(), 3, pools, score=cheapest) == ["cheap", "cheap", "dear"]


def test_the_tallies_count_agents_and_name_the_nearest_miss():
    pools = [pool(f"a{n}", 1 + n / 100, mem=999) for n in range(90)]
    pools += [pool("a0", 1, role="db"), pool("low", 1.95, mem=1)]
    (unplaced,) = place([Demand(service(cpus=2, mem=8), 1)], pools).unplaced
    assert list(map(str, unplaced.reasons)) == [
        "91 agents, such as: cpus: needs 2, has 1.95",
        "1 agent: mem: needs 8 MB, has 1 MB",
    ]
    assert str(unplaced.nearest) == "a89: cpus: needs 2, has 1.89"


def test_with_nothing_on_offer_all_is_left_over():
    demands = [Demand(service(), 2), Demand(service(name="none"), 0)]
    assert place(demands, []) == Plan((), (Unplaced("web", 2),))


@pytest.mark.parametrize("strategy", Strategy)
def test_a_cluster_is_filled_until_nothing_more_fits(strategy):
    offers, services = decoded(*workload("full", "1"))
    services = {each.name: replace(each, strategy=strategy) for each in services}
    pools = pool_offers(offers[:150])
    plan = place([Demand(each, 15) for each in services.values()], pools)
    left, peers = {each.site: each for each in pools}, Peers()
    for placed in plan.placed:
        before = left[placed.pool.site]
        assert evaluate(before, services[placed.service], peers).unwrap() == placed.slices
        left[before.site] = replace(
            before, resources=subtract(before.resources, placed.slices.resources)
        )
        peers = peers.add(placed.service, before.site)
    assert plan.unplaced
    for unplaced in plan.unplaced:
        refusals = [
            evaluate(each, services[unplaced.service], peers).failure() for each in left.values()
        ]
        kinds = Counter(reason.kind for reasons in refusals for reason in reasons)
        assert {tally.kind: tally.agents for tally in unplaced.reasons} == kinds
