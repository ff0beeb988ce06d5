"""The small worlds that the checker searches, and how far it searches each."""

from immutables import Map
from msgspec.structs import replace

from stanchion.scheduler.events import (
    Apply,
    DestroyVolumes,
    Remove,
    Replace,
    Restart,
    Scale,
    Uninstall,
)
from stanchion.values.autoscaling import Autoscaling, Pace, Trigger
from stanchion.values.needs import Constraint, Needs, Operator, Volume
from stanchion.values.offers import Site
from stanchion.values.process import Check, Probe, Process
from stanchion.values.resources import Persistence, Reservation, Resource, Resources, milli
from stanchion.values.services import Rollout, Service
from stanchion.volumes.claims import reservation_for
from stanchion_contracts import master
from stanchion_contracts.proof.bounds import Bounds
from stanchion_contracts.proof.queues import ADDRESS, Channel
from stanchion_contracts.proof.search import Scene
from stanchion_contracts.proof.world import FRAMEWORK, MASTER_ID, World

_SMALL = Needs.of(cpus=1, mem=64)
_CHECKED = Process("serve", health=Check(Probe.COMMAND, "true"))

WEB = Service("web", _SMALL, Process("serve"))
SINGLE = replace(WEB, name="lock", rollout=Rollout(0.5, 0.0), replace_unreachable_after_s=None)
DB = Service("db", replace(_SMALL, volumes=(Volume("data", milli(100)),)), Process("serve"))
API = Service("api", _SMALL, _CHECKED, instances=2)
WORKER = replace(
    WEB,
    name="worker",
    autoscaling=Autoscaling(
        (Trigger(ADDRESS),), max_replicas=2, cooldown_s=60, tolerance=0, scale_down=Pace(0)
    ),
)
APART = (Constraint("hostname", Operator.UNIQUE),)

STATIC = (Resource("disk", milli(100), (Reservation(FRAMEWORK.role),)),)
_THEIRS = replace(FRAMEWORK, name="theirs")
_THEIR_VOLUME = Persistence("theirs.db.0.x.0", "data", FRAMEWORK.principal)
NEIGHBOURS = (
    Resource("disk", milli(100), (reservation_for(_THEIRS, "db.0.x"),), volume=_THEIR_VOLUME),
    Resource("cpus", milli(1), (reservation_for(_THEIRS, "db.1.x"),)),
)
"""A volume and a reservation of another framework, in the same role and of the same shape."""


def revised(service: Service, label: str = "2") -> Service:
    return replace(service, process=replace(service.process, env=(("VERSION", label),)))


def spoilt(service: Service) -> Service:
    """A version that never passes its health check."""
    return replace(service, process=replace(service.process, health=Check(Probe.COMMAND, "false")))


def grown(service: Service) -> Service:
    """With more cpus, and larger volumes."""
    volumes = tuple(replace(each, size=each.size + milli(10)) for each in service.needs.volumes)
    return replace(service, needs=Needs.of(cpus=2, mem=64, volumes=volumes))


def world(*services: Service, agents: int = 2, cpus: int = 2, extra: Resources = ()) -> World:
    """An empty store and an idle cluster. Only the first agent has the `extra` resources."""
    usual = master.agent_resources(cpus=cpus)
    sites = (Site(f"a{n}", f"host{n}", (("rack", f"r{n % 3}"),)) for n in range(1, agents + 1))
    holdings = ((site, usual + (extra if site.agent == "a1" else ())) for site in sites)
    cluster = master.cluster(holdings, MASTER_ID)
    channels = Map({service.name: Channel() for service in services if service.autoscaling})
    return World(cluster, services, channels)


_RING = replace(DB, instances=2, constraints=APART, process=_CHECKED)
_SPREAD = replace(WEB, name="edge", constraints=APART)
_KEPT = replace(DB, name="kept")


def _bounds(text: str) -> tuple[Bounds, ...]:
    return tuple(map(Bounds.parse, text.split()))


QUICK = _bounds("1/0/any 0/1/any 1/1/0")
DEEP = _bounds("1/0/any 0/1/any 1/1/1 2/0/1 0/2/1")

# No two scenes have the same world, so no state is counted twice. The largest go first.
SCENES = (
    Scene(
        "stateless",
        world(WEB),
        orders=(Scale("web", 0), Scale("web", 2), Apply((revised(WEB),))),
    ),
    Scene("stateful", world(DB), orders=(Replace("db", 0),), deeper=_bounds("1/2/0 0/2/any")),
    Scene(
        "autoscaled",
        replace(
            world(WORKER, agents=1), channels=Map(worker=Channel(published=1015, subscribed=False))
        ),
        orders=(Remove("worker"), Apply((revised(WORKER),))),
        deeper=_bounds("0/2/any 0/4/0"),
    ),
    Scene(
        "ordered-update",
        world(_RING),
        orders=(Apply((revised(_RING),)), Apply((spoilt(_RING),)), Apply((_RING,))),
        settled=True,
        deeper=_bounds("1/1/any 1/2/0 0/2/any"),
    ),
    Scene(
        "update",
        world(API, agents=1, cpus=4),
        orders=(Apply((revised(API),)), Apply((spoilt(API),)), Apply((API,))),
        settled=True,
        deeper=_bounds("1/1/any 1/2/0 0/2/any"),
    ),
    Scene(
        "operated-volume",
        world(_KEPT),
        orders=(
            Replace("kept", 0),
            Restart("kept", 0),
            Scale("kept", 0),
            Scale("kept", 1),
            DestroyVolumes(()),
            Apply((grown(_KEPT),)),
            Remove("kept"),
        ),
        settled=True,
        deeper=_bounds("1/2/0 0/2/any"),
    ),
    Scene(
        "single-copy",
        world(SINGLE),
        orders=(Replace("lock", 0), Apply((revised(SINGLE),))),
        settled=True,
        deeper=_bounds("1/2/0 0/2/any 2/1/0"),
    ),
    Scene(
        "shared-role",
        world(DB, agents=1, extra=NEIGHBOURS + STATIC),
        orders=(Uninstall(), Uninstall(force=True)),
        deeper=_bounds("1/1/any"),
    ),
    Scene(
        "constrained",
        world(_SPREAD),
        orders=(Scale("edge", 3), Restart("edge")),
        settled=True,
        deeper=_bounds("1/2/0 0/2/any"),
    ),
)
