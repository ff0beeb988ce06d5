"""Sets of integers as inclusive ranges, the way Mesos holds ports."""

from collections.abc import Iterable

Ranges = tuple[tuple[int, int], ...]
"""Sorted, with no two ranges overlapping or touching."""


def coalesce(spans: Iterable[tuple[int, int]]) -> Ranges:
    merged: list[tuple[int, int]] = []
    for begin, end in sorted(spans):
        if merged and begin <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((begin, end))
    return tuple(merged)


def without(ranges: Ranges, removed: Ranges) -> Ranges:
    left = []
    for begin, end in ranges:
        for gap_begin, gap_end in removed:
            if gap_begin <= end and gap_end >= begin:
                if gap_begin > begin:
                    left.append((begin, gap_begin - 1))
                begin = gap_end + 1
        if begin <= end:
            left.append((begin, end))
    return tuple(left)


def size(ranges: Ranges) -> int:
    return sum(end - begin + 1 for begin, end in ranges)
