"""Rolling updates and constraints, worked out afresh from the definitions."""

from collections.abc import Iterator
from math import ceil

from stanchion.scheduler.records import Instance, ServiceRecord
from stanchion.values.needs import Constraint, Operator
from stanchion.values.offers import Site
from stanchion.values.services import Service
from stanchion_contracts.proof.happenings import Decided
from stanchion_contracts.proof.invariants.tasks import has_cause_to_die, newly_doomed
from stanchion_contracts.proof.world import World, name_of


def an_update_keeps_its_floor(decided: Decided) -> Iterator[str]:
    world = decided.after
    for before, after in decided.changes:
        for task in newly_doomed(before, after):
            record = world.service(after.service)
            if not record or has_cause_to_die(world, task) or not world.past(task.id).vouched:
                continue
            if not _serves(world, after) and not keeps_floor(world, record, after.index):
                yield f"{task.id} is taken down, which leaves too few of {after.service} serving"


def keeps_floor(world: World, record: ServiceRecord, index: int) -> bool:
    """Whether enough instances serve without this one."""
    service = record.definition
    others = [world.instance((service.name, i)) for i in range(record.count) if i != index]
    if service.stateful:
        return all(_serves(world, other) for other in others if other.claim)
    floor = ceil(record.count * service.rollout.min_healthy)
    if not service.rollout.max_surge:
        floor = min(floor, record.count - 1)
    return sum(_serves(world, other) for other in others) >= floor


def an_update_keeps_under_its_ceiling(decided: Decided) -> Iterator[str]:
    world = decided.after
    keys = (name_of(task.id).key for task in decided.launches)
    for name in sorted({key[0] for key in keys if world.instance(key).predecessor}):
        record = world.service(name)
        if record and (count := tasks_counted(world, name)) > ceiling(record):
            yield f"{name} has {count} tasks, and may have {ceiling(record)}"


def ceiling(record: ServiceRecord) -> int:
    surge = record.definition.rollout.max_surge
    return record.count + (max(1, int(record.count * surge)) if surge else 0)


def tasks_counted(world: World, service: str) -> int:
    tasks = (task for instance in world.instances(service) for task in instance.tasks)
    return sum(world.past(task.id).missing_since is None for task in tasks)


def a_launch_meets_its_constraints(decided: Decided) -> Iterator[str]:
    world = decided.after
    for task in decided.launches:
        key = name_of(task.id).key
        record, agent = world.service(key[0]), world.cluster.agents.get(task.agent)
        # An instance goes back to its volumes, wherever they are.
        if not (record and agent and record.definition.constraints):
            continue
        if decided.before.instance(key).claim:
            continue
        peers = [each for each in world.instances(key[0]) if each.key != key]
        if broken := broken_constraint(record.definition, agent.site, sites(world, peers)):
            yield f"{task.id} on {agent.site.hostname} breaks {broken.field} {broken.operator}"


def sites(world: World, instances: list[Instance], *, missing: bool = False) -> list[Site]:
    """Where the instances really are. Tasks that are out of reach count only if asked for."""
    held: list[Site] = []
    for each in instances:
        tasks = (t for t in each.tasks if missing or world.past(t.id).missing_since is None)
        held += [each.claim.site] if each.claim else [task.site for task in tasks]
    agents = world.cluster.agents
    return [agents[site.agent].site if site.agent in agents else site for site in held]


def broken_constraint(service: Service, site: Site, peers: list[Site]) -> Constraint | None:
    """It knows the operators that the scenes use, and raises on any other."""
    for constraint in service.constraints:
        value = _value(site, constraint.field)
        alike = sum(_value(peer, constraint.field) == value for peer in peers)
        match constraint.operator:
            case Operator.UNIQUE:
                holds = alike == 0
            case Operator.MAX_PER:
                holds = alike < int(constraint.value or 0)
            case Operator.IS:
                holds = value == constraint.value
            case other:
                raise NotImplementedError(f"the invariants do not know {other}")
        if not holds:
            return constraint
    return None


def _value(site: Site, field: str) -> str | None:
    return site.hostname if field == "hostname" else dict(site.attributes).get(field)


def _serves(world: World, instance: Instance) -> bool:
    """By Mesos's word, since no scheduler can allow for a failure that it has yet to hear of."""
    return any(world.past(task.id).vouched and not task.doomed for task in instance.tasks)
