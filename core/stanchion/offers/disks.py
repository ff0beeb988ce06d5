"""Finding a disk for each of a task's volumes."""

from collections.abc import Sequence
from math import inf

from stanchion.offers.lots import Lot
from stanchion.offers.reasons import NoDisk
from stanchion.values.needs import Volume
from stanchion.values.resources import DiskType

# Fitting volumes to disks is bin packing. A handful of each is searched in full well within this.
ATTEMPTS_MAX = 200


def find_disks(volumes: Sequence[Volume], lots: Sequence[Lot]) -> list[Lot | NoDisk]:
    """A lot for each volume, or why it has none. Takes nothing."""
    if len(volumes) == 1:
        return _choices(volumes[0], _left(lots, volumes[0].type))[:1]
    found: dict[int, Lot | NoDisk] = {}
    for disk_type in DiskType:
        positions = [n for n, volume in enumerate(volumes) if volume.type is disk_type]
        if positions:
            positions.sort(key=lambda n: _choosiest_first(volumes[n]))
            disks = _share_out([volumes[n] for n in positions], _left(lots, disk_type))
            found.update(zip(positions, disks, strict=True))
    return [found[position] for position in range(len(volumes))]


def taken_by(volume: Volume, left: int) -> int:
    return left if volume.type is DiskType.MOUNT else volume.size


def _share_out(volumes: list[Volume], whole: dict[Lot, int]) -> list[Lot | NoDisk]:
    """The most preferred way that serves every volume, or else the most preferred failure."""
    failures: list[list[Lot | NoDisk]] = []
    stack: list[tuple[list[Lot | NoDisk], dict[Lot, int]]] = [([], whole)]
    while stack:
        chosen, left = stack.pop()
        if chosen and isinstance(chosen[-1], Lot):
            lot, volume = chosen[-1], volumes[len(chosen) - 1]
            left = left | {lot: left[lot] - taken_by(volume, left[lot])}
        if len(chosen) < len(volumes):
            choices = _choices(volumes[len(chosen)], left)
            stack += [([*chosen, choice], left) for choice in reversed(choices)]
        elif any(isinstance(each, NoDisk) for each in chosen):
            failures.append(chosen)
            if len(failures) == ATTEMPTS_MAX or _hopeless(volumes, whole):
                break
        else:
            return chosen
    return failures[0]


def _hopeless(volumes: list[Volume], left: dict[Lot, int]) -> bool:
    """Whether it is plain that no other way can succeed where the first has failed."""
    if volumes[0].type is DiskType.MOUNT:
        return not any(lot.labelled for lot in left)  # Then the smallest that fits is never wrong.
    sizes = [volume.size for volume in volumes]
    return sum(sizes) > sum(left.values()) or max(sizes) > max(left.values())


def _choices(volume: Volume, left: dict[Lot, int]) -> list[Lot | NoDisk]:
    """The lots that could hold the volume, the best first, or else the refusal."""
    fitting = [lot for lot, amount in left.items() if amount >= volume.size]
    if volume.type is DiskType.MOUNT:
        fitting = [lot for lot in fitting if left[lot] <= (volume.max_size or inf)]
        fitting.sort(key=lambda lot: (not lot.labelled, left[lot]))
    elif len(fitting) > 1:
        fitting.sort(key=lambda lot: (lot.rank, left[lot]))
    return [*fitting] or [NoDisk(volume, max(left.values(), default=0))]


def _left(lots: Sequence[Lot], disk_type: DiskType) -> dict[Lot, int]:
    return {lot: lot.left for lot in lots if lot.resource.disk_type is disk_type}


def _choosiest_first(volume: Volume) -> tuple[float, int]:
    return volume.max_size or inf, -volume.size
