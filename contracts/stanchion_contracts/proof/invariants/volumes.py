"""Volumes, the data on them, and reservations."""

from collections.abc import Iterator

from stanchion.reconciliation.identity import Ending
from stanchion.scheduler import views
from stanchion.scheduler.records import Instance
from stanchion.values.calls import Create, Destroy, Grow, Launch, Operation, Reserve
from stanchion.values.names import claimant
from stanchion.values.reports import Offers
from stanchion.values.resources import Resource, Resources
from stanchion.volumes.claims import CLAIM_LABEL, OWNER_LABEL
from stanchion_contracts.proof.happenings import Decided, Started
from stanchion_contracts.proof.world import FRAMEWORK, World, is_ours, name_of


def a_reservation_is_recorded_first(decided: Decided) -> Iterator[str]:
    for operation in decided.operations:
        for resource in _resources(operation) if isinstance(operation, Reserve | Create) else ():
            claim_id = claim_of(resource) or ""
            claim = decided.after.instance(claimant(claim_id) or ("", 0)).claim
            if claim is None or claim.id != claim_id:
                yield f"it reserves for {claim_id}, which the store does not have"
            elif resource.volume and all(resource.volume.id != v.id for v in claim.volumes):
                yield f"it creates {resource.volume.id}, which the store does not have"


def a_volume_has_one_live_task(started: Started) -> Iterator[str]:
    tasks = started.world.cluster.agents[started.ref.agent].tasks
    volumes = set(tasks[started.ref].volumes)
    for ref, task in tasks.items() if volumes else ():
        if task.alive and (shared := volumes.intersection(task.volumes)):
            yield f"{started.ref.id} starts on {min(shared)}, where {ref.id} is alive"


def a_claim_moves_only_if_it_was_never_used(decided: Decided) -> Iterator[str]:
    history = decided.after.history
    for before, after in decided.changes:
        lost = _claimed(before) - _claimed(after) - history.condemned
        if not (lost and before.claim):
            continue
        for task_id, past in sorted(history.tasks.items()):
            if name_of(task_id).claim == before.claim.id and not past.refused:
                yield f"{before.label} gives up {min(lost)}, on which {task_id} may have begun"


def an_instance_starts_on_its_data(started: Started) -> Iterator[str]:
    world, ref = started.world, started.ref
    if world.past(ref.id).forsaken:
        return
    agent = world.cluster.agents[ref.agent]
    data = world.history.data.get(name_of(ref.id).key, frozenset()) - world.history.condemned
    for volume in sorted(data):
        if volume not in agent.tasks[ref].volumes:
            yield f"{ref.id} starts without {volume}, which holds its data"
        elif volume not in agent.written:
            yield f"{ref.id} starts on an empty copy of {volume}"


def only_an_order_destroys(decided: Decided) -> Iterator[str]:
    world = decided.after
    for operation in decided.operations:
        for resource in operation.volumes if isinstance(operation, Destroy) else ():
            volume = resource.volume.id if resource.volume else ""
            order = world.order(claim_of(resource) or "")
            if volume not in world.history.condemned:
                yield f"it destroys {volume}, which no operator named"
            elif order is None or volume not in order.volumes:
                yield f"it destroys {volume} with no order in the store"


def an_order_stands_until_it_is_done(decided: Decided) -> Iterator[str]:
    world = decided.after
    for write in decided.writes:
        order = write.key.startswith("orders/") and decided.before.order(write.key[7:])
        if not order or _is_forced_out(world):
            continue
        standing = world.order(order.claim)
        for volume in set(order.volumes).difference(standing.volumes if standing else ()):
            if any(volume in volume_ids(agent.kept) for agent in world.cluster.agents.values()):
                yield f"the order to destroy {volume} is dropped, and the volume still exists"


def what_is_not_ours_is_left_alone(decided: Decided) -> Iterator[str]:
    for operation in decided.operations:
        for resource in _resources(operation):
            owner = _labels(resource).get(OWNER_LABEL, FRAMEWORK.name)
            if owner != FRAMEWORK.name or (resource.volume and not is_ours(resource.volume.id)):
                yield f"its {type(operation).__name__.upper()} takes {resource.name} of {owner}'s"


def an_orphan_is_reported(decided: Decided) -> Iterator[str]:
    world = decided.after
    if not (isinstance(decided.event, Offers) and world.leader) or _is_forced_out(world):
        return
    for resource in (each for offer in decided.event.offers for each in offer.resources):
        if resource.volume and is_orphan(world, resource):
            shown = {each.id: each.state for each in views.volumes(world.leader.state)}
            if shown.get(resource.volume.id) != "orphan":
                yield f"{resource.volume.id} is on offer, has no record and is not shown"


def is_orphan(world: World, resource: Resource) -> bool:
    claim = claim_of(resource)
    if not (claim and resource.volume):
        return False
    order = world.order(claim)
    claimed = _claimed(world.instance(claimant(claim) or ("", 0)))
    return resource.volume.id not in claimed.union(order.volumes if order else ())


def claim_of(resource: Resource) -> str | None:
    """If the resource is ours, the claim that it was reserved or created for."""
    if resource.volume:
        volume = resource.volume.id
        return volume.partition(".")[2].rpartition(".")[0] if is_ours(volume) else None
    labels = _labels(resource)
    return labels.get(CLAIM_LABEL) if labels.get(OWNER_LABEL) == FRAMEWORK.name else None


def volume_ids(resources: Resources) -> set[str]:
    return {each.volume.id for each in resources if each.volume}


def _is_forced_out(world: World) -> bool:
    """The operator has agreed to leave behind whatever is on an agent that is away."""
    return world.identity is not None and world.identity.ending is Ending.UNINSTALLING_BY_FORCE


def _labels(resource: Resource) -> dict[str, str | None]:
    return dict(resource.reservations[-1].labels or ()) if resource.reservations else {}


def _claimed(instance: Instance) -> set[str]:
    return {volume.id for volume in instance.claim.volumes} if instance.claim else set()


def _resources(operation: Operation) -> Resources:
    match operation:
        case Launch(tasks):
            return tuple(resource for task in tasks for resource in task.resources)
        case Create(volumes) | Destroy(volumes):
            return volumes
        case Grow(volume, addition):
            return volume, addition
    return operation.resources
