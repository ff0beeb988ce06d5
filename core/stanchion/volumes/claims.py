"""An instance's hold on its volumes, and the marks by which we know ours in Mesos."""

from collections.abc import Iterator

from msgspec.structs import replace

from stanchion.values.base import Value
from stanchion.values.calls import Framework
from stanchion.values.names import escape
from stanchion.values.needs import Volume
from stanchion.values.offers import Site
from stanchion.values.reports import Status, TaskState
from stanchion.values.resources import DiskType, Reservation, Resource, units

OWNER_LABEL = "stanchion.owner"
CLAIM_LABEL = "stanchion.claim"

_STARTED = (TaskState.STARTING, TaskState.RUNNING, TaskState.FINISHED)
_NEVER_STARTED = (TaskState.ERROR, TaskState.DROPPED)


class ClaimedVolume(Value):
    id: str
    path: str
    size: int
    type: DiskType = DiskType.ROOT
    proven: bool = False
    """A task has started on it. Until then it is only requested, and may not exist."""


class Claim(Value):
    id: str
    """Never used for another claim. It is part of each persistence ID and reservation."""
    site: Site
    """Where the volumes were last seen. They are found by their IDs, not by this."""
    volumes: tuple[ClaimedVolume, ...] = ()
    ports: tuple[int, ...] = ()
    maybe_used: bool = False
    """Some launch ended without Mesos saying that it never began."""

    @property
    def movable(self) -> bool:
        """Whether it is certain, once its task has ended, that no data is at stake."""
        return not self.maybe_used and not any(volume.proven for volume in self.volumes)


def witness(claim: Claim, status: Status, *, ended: bool) -> Claim:
    """The claim after a status of the task that was launched on it."""
    if status.state in _STARTED or status.source == "SOURCE_EXECUTOR":
        return replace(claim, volumes=tuple(replace(v, proven=True) for v in claim.volumes))
    if ended and status.state not in _NEVER_STARTED:
        return replace(claim, maybe_used=True)
    return claim


def reservation_for(framework: Framework, claim: str) -> Reservation:
    labels = (CLAIM_LABEL, claim), (OWNER_LABEL, framework.name)
    return Reservation(framework.role, True, framework.principal, labels)


def persistence_id(framework: Framework, claim: str, position: int) -> str:
    return f"{escape(framework.name)}.{claim}.{position}"


def claim_behind(resource: Resource, owner: str) -> str | None:
    """The ID of the claim that this reservation or volume was made for, if it is ours."""
    labels = dict(resource.reservations[-1].labels or ()) if resource.reservations else {}
    if labels and labels.get(OWNER_LABEL) != owner:
        return None
    return (
        claim_of_volume(resource.volume.id, owner) if resource.volume else labels.get(CLAIM_LABEL)
    )


def claim_of_volume(volume_id: str, owner: str) -> str | None:
    prefix, _, rest = volume_id.partition(".")
    return (rest.rpartition(".")[0] or None) if prefix == escape(owner) else None


def unsafe_changes(claim: Claim, wanted: tuple[Volume, ...]) -> Iterator[str]:
    """Why these volumes cannot take the place of the claimed ones."""
    by_path = {volume.path: volume for volume in wanted}
    for held in claim.volumes:
        volume = by_path.get(held.path)
        what = f"volume {held.path!r} is a {held.type} disk of {units(held.size)} MB and cannot"
        if volume is None:
            yield f"{what} be left out or renamed"
        elif volume.type is not held.type:
            yield f"{what} become a {volume.type} disk"
        elif held.type is DiskType.MOUNT and volume.size > held.size:
            yield f"{what} grow to {units(volume.size)} MB"
        elif held.type is not DiskType.MOUNT and volume.size < held.size:
            yield f"{what} shrink to {units(volume.size)} MB"
