"""The placer beside a naive reference, on generated clusters."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from returns.pipeline import is_successful

from stanchion.offers.peers import NO_PEERS, Peers
from stanchion.offers.placer import evaluate, place
from stanchion.offers.plans import Demand
from stanchion.offers.slices import take_slices
from stanchion.validation.services import problems
from stanchion.values.needs import Needs, Operator, Strategy, Volume
from stanchion.values.resources import DiskSource, DiskType, merge, subtract, total
from stanchion_contracts import strategies
from tests.offers import reference

MODEST = Needs.of(cpus=0.001, mem=0.001)


@st.composite
def situations(draw):
    """Most leave just one thing scarce, or few instances would get far enough to compete for it."""
    pools, demands = draw(strategies.clusters()), draw(strategies.demands())
    narrow = draw(st.sampled_from([None, only_constraints, only_disks, only_resources]))
    if narrow:
        demands = [Demand(narrow(d.service, draw), d.count + 3) for d in demands]
    return demands, pools, draw(strategies.peer_sites(pools))


def only_constraints(service, draw):
    return replace(service, needs=MODEST)


def only_resources(service, draw):
    return replace(service, constraints=())


def only_disks(service, draw):
    sizes = draw(st.lists(st.integers(1, 5), min_size=1, max_size=2))
    volumes = [Volume(f"data-{n}", size * 1000) for n, size in enumerate(sizes)]
    needs = Needs.of(cpus=0.001, disk=draw(st.integers(0, 3)), volumes=volumes)
    return replace(service, needs=needs, constraints=())


def check_slices(needs, slices):
    for name, amount in needs.scalars:
        assert total(slices.resources, name) == amount
    assert {r.name for r in slices.resources} <= {"ports", *dict(needs.scalars)}
    assert not any(r.source or r.volume for r in slices.resources)
    assert merge(slices.resources) == slices.resources
    taken = [
        n for r in slices.resources if r.name == "ports" for n in reference.numbers_in(r.amount)
    ]
    assert sorted(taken) == sorted(set(slices.ports)) == sorted(slices.ports)
    for port, number in zip(needs.ports, slices.ports, strict=True):
        assert port.number in (0, number)
    for volume, disk in zip(needs.volumes, slices.disks, strict=True):
        assert disk.disk_type is volume.type
        most = volume.max_size or disk.amount if volume.type is DiskType.MOUNT else volume.size
        assert volume.size <= disk.amount <= most
    pieces = [*slices.resources, *slices.disks]
    assert reference.usable(needs, pieces) == pieces


class Replay:
    """Follows a plan one placement at a time."""

    def __init__(self, demands, pools, sites):
        self.services = {demand.service.name: demand.service for demand in demands}
        self.left = {pool: pool.resources for pool in pools}
        self.sites = {name: list(sites.get(name, ())) for name in strategies.SERVICE_NAMES}

    def fitting(self, name):
        service, everyone = self.services[name], self.services.values()
        return [
            pool
            for pool, left in self.left.items()
            if reference.fits(service, pool, left, self.sites, everyone)
        ]

    def apply(self, placed):
        taken = placed.slices.resources + placed.slices.disks
        assert all(resource.up_for_grabs for resource in taken)
        self.left[placed.pool] = subtract(self.left[placed.pool], taken)
        assert self.left[placed.pool] is not None, "overcommitted, or a port given out twice"
        self.sites[placed.service].append(placed.pool.site)


@given(strategies.services())
def test_generated_services_are_valid(service):
    assert problems(service) == ()


@settings(max_examples=300)
@given(strategies.needs(), strategies.agent_resources())
def test_slices_are_exact_and_are_found_whenever_they_exist(needs, resources):
    result = take_slices(needs, resources)
    assert is_successful(result) == reference.resources_fit(needs, resources)
    if is_successful(result):
        slices = result.unwrap()
        check_slices(needs, slices)
        assert subtract(resources, slices.resources + slices.disks) is not None


@settings(max_examples=300)
@given(st.lists(strategies.disks(), min_size=2, max_size=5), st.sampled_from(DiskType), st.data())
def test_volumes_that_compete_for_disks_are_served_whenever_they_can_be(disks, disk_type, data):
    def retyped(position, disk):
        source = None if disk_type is DiskType.ROOT else DiskSource(disk_type, f"/mnt/{position}")
        return replace(disk, source=source)

    resources = merge(retyped(*each) for each in enumerate(disks))
    volumes = strategies.volumes().filter(lambda volume: volume.type is disk_type)
    needs = Needs(volumes=tuple(data.draw(st.lists(volumes, min_size=2, max_size=3))))
    assert is_successful(take_slices(needs, resources)) == reference.resources_fit(needs, resources)


@settings(max_examples=300)
@given(situations(), st.sampled_from([None, lambda service, agent: agent.free("cpus")]))
def test_a_plan_takes_only_what_fits_and_leaves_out_nothing_that_does(situation, score):
    demands, pools, sites = situation
    plan, replay = place(demands, pools, Peers.of(sites), score=score), Replay(*situation)
    for placed in plan.placed:
        assert placed.pool in replay.fitting(placed.service)
        check_slices(replay.services[placed.service].needs, placed.slices)
        replay.apply(placed)
    left_over = {unplaced.service: unplaced.count for unplaced in plan.unplaced}
    assert not any(map(replay.fitting, left_over))
    for demand in demands:
        name = demand.service.name
        numbers = [placed.instance for placed in plan.placed if placed.service == name]
        assert numbers == list(range(demand.count - left_over.get(name, 0)))


@settings(max_examples=200)
@given(situations())
def test_each_instance_goes_to_the_first_demand_that_fits_and_where_its_peers_are_fewest(situation):
    demands, pools, sites = situation
    plan, replay = place(demands, pools, Peers.of(sites)), Replay(*situation)
    wanted, serving = {demand.service.name: demand.count for demand in demands}, None
    for placed in plan.placed:
        if placed.service != serving:
            serving = placed.service
            assert serving == next(n for n in wanted if wanted[n] and replay.fitting(n))
        service = replay.services[serving]
        fields = [c.field for c in service.constraints if c.operator is Operator.GROUP_BY]
        if len(fields) < 2:
            fields += ["hostname"] * (service.strategy is Strategy.SPREAD)
            groups = {f: reference.groups_of(replay.sites[serving], f) for f in fields}
            crowds = {
                pool: [groups[field][reference.value_of(pool.site, field)] for field in fields]
                for pool in replay.fitting(serving)
            }
            assert crowds[placed.pool] == min(crowds.values())
        replay.apply(placed)
        wanted[serving] -= 1


@settings(max_examples=200)
@given(situations())
def test_the_tallies_are_what_evaluating_each_leftover_offer_says(situation):
    demands, pools, sites = situation
    plan, replay = place(demands, pools, Peers.of(sites)), Replay(*situation)
    for placed in plan.placed:
        replay.apply(placed)
    peers = Peers.of(replay.sites)
    for service in replay.services.values():
        peers = peers.heed(service)
    for unplaced in plan.unplaced:
        service = replay.services[unplaced.service]
        refusals = {
            pool.site: evaluate(replace(pool, resources=left), service, peers).failure()
            for pool, left in replay.left.items()
        }
        kinds = {site: {reason.kind for reason in reasons} for site, reasons in refusals.items()}
        tallied = {tally.kind: tally.agents for tally in unplaced.reasons}
        assert tallied == Counter(kind for each in kinds.values() for kind in each)
        assert unplaced.nearest.reasons == refusals[unplaced.nearest.site]
        assert len(kinds[unplaced.nearest.site]) == min(map(len, kinds.values()))
        assert all(str(tally).count(tally.kind) for tally in unplaced.reasons)
    assert place(demands, pools, Peers.of(sites), explain=False).placed == plan.placed


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 2).flatmap(strategies.sites))),
    st.data(),
)
def test_peers_depend_on_who_is_there_and_not_on_who_has_been(instances, data):
    peers = NO_PEERS
    for service, site in instances:
        peers = peers.add(service, site)
    staying = list(data.draw(st.permutations(instances)))
    while staying:
        peers = peers.remove(*staying.pop())
        afresh = Peers.of({name: [s for n, s in staying if n == name] for name in "ab"})
        assert (peers, hash(peers)) == (afresh, hash(afresh))
    assert peers == NO_PEERS
