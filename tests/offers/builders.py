"""Short ways to say what an example needs."""

from stanchion.offers.peers import NO_PEERS
from stanchion.offers.placer import place
from stanchion.offers.plans import Demand
from stanchion.values.needs import Constraint, Needs, Operator, Strategy
from stanchion.values.offers import Pool, Site
from stanchion.values.resources import Resource, milli
from stanchion.values.services import Service


def site(name, region=None, zone=None, has_gpus=False, remote=False, **attributes):
    return Site(name, name, tuple(attributes.items()), region, zone, has_gpus, remote)


def pool(name, cpus=8, *extra, mem=None, maintenance=None, role="*", **about):
    resources = (Resource("cpus", milli(cpus)), Resource("mem", milli(mem or cpus * 4096)), *extra)
    return Pool((f"{name}/{role}",), site(name, **about), resources, role, maintenance)


def service(*constraints, name="web", strategy=Strategy.SPREAD, cpus=1, **needs):
    """Constraints are written "field OPERATOR value"."""
    words = (constraint.split(" ", 2) for constraint in constraints)
    parsed = tuple(Constraint(field, Operator(op), *value) for field, op, *value in words)
    return Service(name, Needs.of(cpus=cpus, **needs), constraints=parsed, strategy=strategy)


def hosts(wanted, count, pools, peers=NO_PEERS, **options):
    plan = place([Demand(wanted, count)], pools, peers, **options)
    return [placed.pool.site.hostname for placed in plan.placed]
