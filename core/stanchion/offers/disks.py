"""Finding a disk for each of a task's volumes."""

from collections.abc import Iterator, Sequence
from itertools import islice

from stanchion.offers.lots import Lot
from stanchion.offers.reasons import NoDisk
from stanchion.values.needs import Volume
from stanchion.values.resources import DiskType

# Fitting volumes to disks is bin packing. A handful of each is searched in full well within this.
ATTEMPTS_MAX = 200


def find_disks(volumes: Sequence[Volume], lots: Sequence[Lot]) -> list[Lot | NoDisk]:
    """A lot for each volume, or why it has none. Takes nothing."""
    if not volumes:
        return []
    found: dict[int, Lot | NoDisk] = {}
    for disk_type in {volume.type: None for volume in volumes}:
        positions = [n for n, volume in enumerate(volumes) if volume.type is disk_type]
        positions.sort(key=lambda n: _choosiest_first(volumes[n]))
        left = {lot: lot.left for lot in lots if lot.type is disk_type}
        attempts = _attempts([volumes[n] for n in positions], left)
        best = next(attempts)
        if _failed(best):
            best = next((a for a in islice(attempts, ATTEMPTS_MAX) if not _failed(a)), best)
        found.update(zip(positions, best, strict=True))
    return [found[position] for position in range(len(volumes))]


def taken_by(volume: Volume, left: int) -> int:
    return left if volume.type is DiskType.MOUNT else volume.size


def _attempts(volumes: list[Volume], left: dict[Lot, int]) -> Iterator[list[Lot | NoDisk]]:
    """Every way to hand out the disks, the most preferred first."""
    if not volumes:
        yield []
        return
    volume, *others = volumes
    fitting = [lot for lot, amount in left.items() if _fits(volume, amount)]
    if not fitting:
        refusal = NoDisk(volume, max(left.values(), default=0))
        yield [refusal, *next(_attempts(others, left))]
    if volume.type is DiskType.MOUNT:
        fitting.sort(key=lambda lot: (not lot.labelled, left[lot]))
    else:
        fitting.sort(key=lambda lot: (lot.rank, left[lot]))
    for lot in fitting:
        for rest in _attempts(others, left | {lot: left[lot] - taken_by(volume, left[lot])}):
            yield [lot, *rest]


def _fits(volume: Volume, amount: int) -> bool:
    capped = volume.type is DiskType.MOUNT and volume.max_size is not None
    return volume.size <= amount and not (capped and amount > (volume.max_size or 0))


def _choosiest_first(volume: Volume) -> tuple[float, int]:
    return volume.max_size or float("inf"), -volume.size


def _failed(attempt: list[Lot | NoDisk]) -> bool:
    return any(isinstance(each, NoDisk) for each in attempt)
