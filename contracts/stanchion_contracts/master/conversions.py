"""The operations that turn resources into others: what each takes, and what it gives."""

from msgspec.structs import replace

from stanchion.values.calls import Create, Destroy, Grow, Reserve, Unreserve
from stanchion.values.resources import DiskType, Resource, Resources
from stanchion_contracts.master.amounts import describe, minus, plus
from stanchion_contracts.master.messages import Conversion, Malformed, Shrink
from stanchion_contracts.master.state import Agent
from stanchion_contracts.master.validation import resources_problem

Exchange = tuple[Resources, Resources]


def exchange(
    operation: Conversion, agent: Agent, role: str, principal: str | None
) -> Exchange | str:
    """What an operation takes and gives, or why the master drops it."""
    match operation:
        case Malformed(problem):
            return problem
        case Reserve(given):
            return _invalid(given) or _reserve(given, role, principal)
        case Unreserve(taken):
            return _invalid(taken) or _unreserve(taken)
        case Create(volumes):
            return _invalid(volumes) or _create(volumes, agent, principal)
        case Destroy(volumes):
            return _invalid(volumes) or _destroy(volumes, agent)
        case Grow(volume, addition):
            return _invalid((volume, addition)) or _grow(volume, addition)
        case Shrink(volume, amount):
            return _invalid((volume,)) or _shrink(volume, amount)


def _invalid(resources: Resources) -> str | None:
    # A real master aborts on a RESERVE in which every amount is zero.
    if not any(each.amount for each in resources):
        return "Invalid resources: No resources specified"
    problem = resources_problem(resources)
    return problem and f"Invalid resources: {problem}"


def _reserve(given: Resources, role: str, principal: str | None) -> Exchange | str:
    for resource in given:
        if not _dynamic(resource):
            return f"Resource {describe([resource])} is not dynamically reserved"
        if resource.volume:
            return f"A persistent volume {describe([resource])} must already be reserved"
        if principal not in (None, resource.reservations[-1].principal):
            return (
                f"A reserve operation was attempted by principal '{principal}', but there is a"
                " reserved resource in the request with another principal or none"
            )
        if resource.role != role:
            return (
                f"A reserve operation was attempted for a resource with role '{resource.role}',"
                f" but the resource was allocated to role '{role}'"
            )
    return _popped(given), given


def _unreserve(taken: Resources) -> Exchange | str:
    for resource in taken:
        if not _dynamic(resource):
            return f"Resource {describe([resource])} is not dynamically reserved"
        if resource.volume:
            return f"A persistent volume {describe([resource])} cannot be unreserved directly"
    return taken, _popped(taken)


def _create(volumes: Resources, agent: Agent, principal: str | None) -> Exchange | str:
    ids = {(each.role, each.volume.id) for each in agent.total if each.volume}
    for resource in volumes:
        if resource.volume is None:
            return "Not a persistent volume: 'persistence' is not set in DiskInfo"
        if (resource.role, resource.volume.id) in ids:
            return f"Persistence ID '{resource.volume.id}' is not unique"
        ids.add((resource.role, resource.volume.id))
        if principal not in (None, resource.volume.principal):
            return (
                f"Create operation attempted by principal '{principal}', but there is a volume"
                " in the operation with another principal or none"
            )
    return _plain(volumes), volumes


def _destroy(volumes: Resources, agent: Agent) -> Exchange | str:
    if not all(each.volume for each in volumes):
        return "Not a persistent volume: 'persistence' is not set in DiskInfo"
    if minus(agent.total, volumes) is None:
        return "Persistent volumes not found"
    return volumes, _plain(volumes)


def _grow(volume: Resource, addition: Resource) -> Exchange | str:
    if not (isinstance(addition.amount, int) and addition.amount > 0):
        return "The size of 'GrowVolume.addition' field must be greater than zero"
    if problem := _fixed(volume):
        return problem
    if replace(volume, volume=None).kind != addition.kind:
        return "Incompatible resources in the 'GrowVolume.volume' and 'GrowVolume.addition' fields"
    (grown,) = plus(_plain((volume,)), (addition,))
    return (volume, addition), (replace(volume, amount=grown.amount),)


def _shrink(volume: Resource, amount: int) -> Exchange | str:
    if problem := _fixed(volume):
        return problem
    if not (isinstance(volume.amount, int) and 0 < amount < volume.amount):
        return "'ShrinkVolume.subtract' must be above zero and below the size of the volume"
    freed = replace(volume, amount=amount, volume=None)
    return (volume,), (replace(volume, amount=volume.amount - amount), freed)


def _fixed(volume: Resource) -> str | None:
    if volume.volume is None:
        return "Only a persistent volume can be resized"
    if volume.disk_type is DiskType.MOUNT:
        return "Cannot resize a volume on a MOUNT disk"
    return None


def _dynamic(resource: Resource) -> bool:
    return bool(resource.reservations) and resource.reservations[-1].dynamic


def _popped(resources: Resources) -> Resources:
    return tuple(replace(each, reservations=each.reservations[:-1]) for each in resources)


def _plain(volumes: Resources) -> Resources:
    return tuple(replace(each, volume=None) for each in volumes)
