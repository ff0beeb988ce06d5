"""The agents that one machine pretends to be: their names, resources and ports."""

import socket
from contextlib import ExitStack

from stanchion.values.offers import Site
from stanchion.values.ranges import Ranges
from stanchion.values.resources import DiskSource, DiskType, Resource, Resources, merge, milli
from stanchion_contracts.local.home import LocalClusterError
from stanchion_contracts.master.wire.events import LOOPBACK

AGENTS_MAX = 32
FIXED_PORTS = (8000, 8099)

_BLOCK = 100
# The first agent's dynamic ports lie below its fixed ones, so that lowest-first takes them first.
_LOW_BLOCKS = (*range(7900, 7000, -_BLOCK), *range(4900, 2200, -_BLOCK))
# Ephemeral ports begin at 32768.
_HIGH_BLOCKS = tuple(range(20000, 32700, _BLOCK))

_HARDWARE = (
    Resource("cpus", milli(16)),
    Resource("mem", milli(32_768)),
    Resource("disk", milli(200_000)),
    Resource("disk", milli(100_000), source=DiskSource(DiskType.PATH, "/mnt/path0")),
    Resource("disk", milli(10_000), source=DiskSource(DiskType.MOUNT, "/mnt/mount0")),
    Resource("disk", milli(100_000), source=DiskSource(DiskType.MOUNT, "/mnt/mount1")),
)


def site(number: int, agent_id: str) -> Site:
    rack = "abc"[number % 3]
    return Site(agent_id, hostname(number), (("rack", f"rack-{rack}"),), "local", f"local-{rack}")


def hostname(number: int) -> str:
    """Distinct spellings of 127.0.0.1, which the C resolver reads without any set-up.

    Another loopback address would not reach a peer that binds 127.0.0.1, `localhost` may mean
    IPv6, and not every system resolves the names under `.localhost`.
    """
    return (LOOPBACK, "127.0.1")[number] if number < 2 else f"127.{'0' * (number - 2)}1"


def equip(number: int, saved: Resources | None, claims: ExitStack) -> Resources:
    """An agent's resources, with ports that are its own for as long as `claims` is open.

    It keeps the ports that it had, and any reservations of them, unless one is now taken.
    """
    held = saved or _HARDWARE
    before = merge(Resource("ports", each.amount) for each in held if each.name == "ports")
    blocks = _HIGH_BLOCKS if number else _LOW_BLOCKS
    for begin in sorted(blocks, key=lambda b: (Resource("ports", _ports(number, b)),) != before):
        if _claim(begin, claims):
            ports = Resource("ports", _ports(number, begin))
            if (ports,) == before:
                return held
            return (*(each for each in held if each.name != "ports"), ports)
    raise LocalClusterError(f"no {_BLOCK} ports in a row are free for agent {number + 1}")


def _ports(number: int, begin: int) -> Ranges:
    dynamic = (begin, begin + _BLOCK - 2)
    return (dynamic,) if number else (dynamic, FIXED_PORTS)


def _claim(begin: int, claims: ExitStack) -> bool:
    """Listening on a block's last port keeps other local clusters out of the block."""
    with ExitStack() as attempt:
        try:
            attempt.enter_context(socket.create_server((LOOPBACK, begin + _BLOCK - 1)))
            for port in range(begin, begin + _BLOCK - 1):
                socket.create_server((LOOPBACK, port)).close()
        except OSError:
            return False
        claims.push(attempt.pop_all())
    return True
