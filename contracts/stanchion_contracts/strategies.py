"""Hypothesis strategies for the core's values.

Every value is valid. Names and amounts come from small sets, so that resources of one kind meet,
agents share racks, and tasks fit about as often as they do not.
"""

from collections.abc import Sequence

from hypothesis import strategies as st
from msgspec.structs import replace

from stanchion.offers.plans import Demand
from stanchion.values.needs import Constraint, Needs, Operator, Port, Strategy, Volume
from stanchion.values.offers import MAINTENANCE_LEAD_S, Offer, Pool, Site, Window, pool_offers
from stanchion.values.process import Process
from stanchion.values.ranges import Ranges, coalesce
from stanchion.values.resources import (
    DiskSource,
    DiskType,
    Persistence,
    Reservation,
    Resource,
    Resources,
    merge,
)
from stanchion.values.services import Service

ROLE = "db"
SERVICE_NAMES = ("web", "cache", "worker")

_FIELD_VALUES = {
    "hostname": ("host-0", "host-1", "host-2"),
    "rack": ("1", "2", "r3"),
    "@region": ("east", "west"),
    "@zone": ("a", "b"),
}
_PORTS = st.integers(31000, 31011)


def _rarely() -> st.SearchStrategy[bool]:
    return st.sampled_from([False] * 5 + [True])


def _amounts(most: int) -> st.SearchStrategy[int]:
    """Whole units, which make exact fits likely, or any number of thousandths."""
    return st.integers(1, most).map(lambda units: units * 1000) | st.integers(1, most * 1000)


def ranges(numbers: st.SearchStrategy[int] = _PORTS) -> st.SearchStrategy[Ranges]:
    spans = st.tuples(numbers, numbers).map(lambda ends: (min(ends), max(ends)))
    return st.lists(spans, min_size=1, max_size=3).map(coalesce)


def reservations() -> st.SearchStrategy[tuple[Reservation, ...]]:
    """Unreserved, static, dynamic with and without labels, and refined."""
    static, labels = Reservation(ROLE), (("owner", "someone"),)
    return st.sampled_from(
        [
            (),
            (static,),
            (Reservation(ROLE, True, "operator"),),
            (Reservation(ROLE, True, "operator", labels),),
            (static, Reservation(f"{ROLE}/team", True, "operator", labels)),
        ]
    )


@st.composite
def disks(draw: st.DrawFn) -> Resource:
    """A ROOT, PATH or MOUNT disk, which now and then is a persistent volume."""
    disk_type, reserved = draw(st.sampled_from(DiskType)), draw(reservations())
    root = f"/mnt/{disk_type.lower()}-{draw(st.integers(0, 2))}"
    source = None if disk_type is DiskType.ROOT else DiskSource(disk_type, root)
    volume = None
    if draw(_rarely()) and reserved:
        volume = Persistence(f"volume-{draw(st.integers(0, 9))}", "data")
    return Resource("disk", draw(_amounts(12)), reserved, source, volume)


def resources() -> st.SearchStrategy[Resource]:
    """One resource of any kind."""
    scalars = st.sampled_from(["cpus", "mem"])
    items = st.frozensets(st.sampled_from("abcd"), min_size=1)
    return st.one_of(
        st.builds(Resource, scalars, _amounts(8), reservations()),
        disks(),
        st.builds(Resource, st.just("ports"), ranges(), reservations()),
        st.builds(Resource, st.just("licences"), items, reservations()),
    )


def resource_sets() -> st.SearchStrategy[Resources]:
    return st.lists(resources(), max_size=6).map(merge)


@st.composite
def agent_resources(draw: st.DrawFn) -> Resources:
    """What one agent could offer: no port belongs to two kinds."""
    found = [Resource(name, draw(_amounts(16))) for name in ("cpus", "mem", "disk")]
    ports = draw(ranges())
    if draw(st.booleans()):
        return (*found, Resource("ports", ports))
    found += [Resource("ports", (span,), draw(reservations())) for span in ports]
    others = resources().filter(lambda resource: resource.name != "ports")
    return merge(found + draw(st.lists(others, max_size=3)) + draw(st.lists(disks(), max_size=4)))


@st.composite
def sites(draw: st.DrawFn, number: int = 0) -> Site:
    """The agent `agent-<number>` on `host-<number>`. Any other field may be missing."""
    rack, region, zone = (
        draw(st.sampled_from([*_FIELD_VALUES[field], None]))
        for field in ("rack", "@region", "@zone")
    )
    attributes = (("rack", rack),) if rack else ()
    remote = region == "west" and draw(st.booleans())
    return Site(f"agent-{number}", f"host-{number}", attributes, region, zone, False, remote)


def windows() -> st.SearchStrategy[Window]:
    """Maintenance that at time 0 is over, under way, close or far off."""
    starts = st.sampled_from([-2.0, -0.5, 0.5, 2.0]).map(lambda n: n * MAINTENANCE_LEAD_S)
    return starts.map(Window) | starts.map(lambda start: Window(start, start + MAINTENANCE_LEAD_S))


@st.composite
def offers(draw: st.DrawFn, number: int = 0) -> Offer:
    site, offered = draw(sites(number)), draw(agent_resources())
    if draw(_rarely()):
        site, offered = replace(site, has_gpus=True), (*offered, Resource("gpus", 2000))
    maintenance = draw(windows()) if draw(_rarely()) else None
    return Offer(f"offer-{number}", site, offered, ROLE, maintenance)


@st.composite
def clusters(draw: st.DrawFn, max_agents: int = 8) -> tuple[Pool, ...]:
    """A pool for each agent."""
    count = draw(st.integers(1, max_agents))
    return pool_offers([draw(offers(number)) for number in range(count)])


@st.composite
def volumes(draw: st.DrawFn, path: str = "data") -> Volume:
    size, disk_type = max(1000, draw(_amounts(6))), draw(st.sampled_from(DiskType))
    capped = disk_type is DiskType.MOUNT and draw(st.booleans())
    return Volume(path, size, disk_type, size + draw(_amounts(6)) if capped else None)


@st.composite
def needs(draw: st.DrawFn) -> Needs:
    scalars = {"cpus": draw(_amounts(2)), "mem": draw(_amounts(2))}
    if draw(st.booleans()):
        scalars["disk"] = draw(_amounts(4))
    if draw(_rarely()):
        scalars["gpus"] = 1000
    numbers = [0] * draw(st.integers(0, 2))
    if draw(_rarely()):
        numbers += draw(st.lists(_PORTS, min_size=1, max_size=2, unique=True))
    count = draw(st.sampled_from([0, 0, 0, 0, 1, 2, 3]))
    return Needs(
        tuple(sorted(scalars.items())),
        tuple(Port(number=number) for number in draw(st.permutations(numbers))),
        tuple(draw(volumes(f"data-{number}")) for number in range(count)),
        draw(st.sampled_from([("*",), (ROLE,), ("*", ROLE)])) if draw(_rarely()) else (),
    )


@st.composite
def constraints(draw: st.DrawFn, others: Sequence[str] = SERVICE_NAMES) -> Constraint:
    """WITH and AWAY_FROM name one of `others`."""
    field = draw(st.sampled_from(sorted(_FIELD_VALUES)))
    values, counts = _FIELD_VALUES[field], ("1", "2", "3")
    patterns = (*values, "|".join(values[:2]), ".*[02468]")
    operands: dict[Operator, Sequence[str | None]] = {
        Operator.UNIQUE: [None],
        Operator.GROUP_BY: [None, *counts],
        Operator.MAX_PER: counts,
        Operator.CLUSTER: [None, *values],
        Operator.IS: [*values, "1.0"],
        Operator.LIKE: patterns,
        Operator.UNLIKE: patterns,
        Operator.WITH: others,
        Operator.AWAY_FROM: others,
    }
    operator = draw(st.sampled_from([operator for operator in operands if operands[operator]]))
    return Constraint(field, operator, draw(st.sampled_from(operands[operator])))


@st.composite
def services(draw: st.DrawFn, names: Sequence[str] = SERVICE_NAMES) -> Service:
    """Has one of the names, and may be constrained by the others."""
    name = draw(st.sampled_from(names))
    others = [other for other in names if other != name]
    return Service(
        name,
        draw(needs()),
        Process(shell="sleep 3600"),
        instances=draw(st.integers(0, 8)),
        constraints=tuple(draw(st.lists(constraints(others), max_size=2))),
        strategy=draw(st.sampled_from(Strategy)),
    )


def demands(names: Sequence[str] = SERVICE_NAMES) -> st.SearchStrategy[list[Demand]]:
    """At most one for each name."""
    demand = services(names).map(lambda service: Demand(service, service.instances))
    return st.lists(demand, min_size=1, max_size=len(names), unique_by=lambda d: d.service.name)


def peer_sites(
    pools: Sequence[Pool], names: Sequence[str] = SERVICE_NAMES
) -> st.SearchStrategy[dict[str, list[Site]]]:
    """For `Peers.of`: instances on the pools' agents, and on one that is not on offer."""
    site = st.sampled_from([pool.site for pool in pools]) | sites(len(pools))
    return st.dictionaries(st.sampled_from(names), st.lists(site, max_size=4))
