"""Rolling updates and constraints, worked out afresh from the definitions."""

from collections.abc import Iterator
from math import ceil

from stanchion.reconciliation.tasks import Fate, Task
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
            if not record or has_cause_to_die(world, task) or not _is_trusted(world, task):
                continue
            if not _serves(world, after) and not keeps_floor(world, record, after.index):
                yield f"{task.id} is taken down, which leaves too few of {after.service} serving"


def an_unchecked_successor_stays_up_first(decided: Decided) -> Iterator[str]:
    world = decided.after
    for before, after in decided.changes:
        record, new, old = world.service(after.service), after.task, after.predecessor
        if not (record and new and old and old in newly_doomed(before, after)):
            continue
        past = world.past(new.id)
        up_s = 0.0 if past.ran_at is None else world.now - past.ran_at
        hasty = not past.checked and up_s < record.definition.rollout.min_uptime_s
        if hasty and new.serving and not has_cause_to_die(world, old):
            yield f"{old.id} makes way for {new.id}, which has no check and is {up_s:g} s old"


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
        others = [each for each in world.instances(key[0]) if each.key != key]
        peers = sites(world, record.definition, others)
        if broken := broken_constraint(record.definition, agent.site, peers):
            yield f"{task.id} on {agent.site.hostname} breaks {broken.field} {broken.operator}"


def sites(world: World, service: Service, instances: list[Instance]) -> list[Site]:
    """Where the instances really are. Of an agent that is away, only the store can say."""
    held = [each.claim.site for each in instances if each.claim]
    for task in (task for each in instances if not each.claim for task in each.tasks):
        awaited = service.replace_unreachable_after_s is None and task.fate is not Fate.ABANDON
        if awaited or world.past(task.id).missing_since is None:
            held.append(task.site)
    agents = world.cluster.agents
    return [agents[site.agent].site if world.is_up(site.agent) else site for site in held]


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
    return any(_is_trusted(world, task) and not task.doomed for task in instance.tasks)


def _is_trusted(world: World, task: Task) -> bool:
    """By Mesos's word, since no scheduler can allow for a failure that it has yet to hear of."""
    return world.past(task.id).vouched and not task.on_trial
