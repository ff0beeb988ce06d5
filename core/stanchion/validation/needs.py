"""What is wrong with a task's resources, ports and volumes."""

import re

from stanchion.validation.fields import (
    CONTROL,
    Found,
    between,
    quantity,
    repeats,
)
from stanchion.values.names import is_role
from stanchion.values.needs import Needs, Port, Volume
from stanchion.values.resources import DiskType, units

_PROTOCOLS = ("tcp", "udp", "tcp,udp", "udp,tcp")


def needs_problems(needs: Needs) -> Found:
    names = [name for name, _ in needs.scalars]
    if not names:
        yield "needs.scalars", "asks for no resources: give it cpus and mem"
    if names != sorted(set(names)):
        yield "needs.scalars", "must be sorted by name, with each name once"
    for name, amount in needs.scalars:
        field = f"needs.scalars.{name}"
        yield from quantity(field, amount)
        if name in ("", "ports"):
            yield field, "is not the name of a scalar resource"
        if name == "gpus" and amount % 1000:
            yield field, f"must be a whole number, not {units(amount)}"
    if needs.ports:
        yield from _ports(needs.ports)
    if needs.volumes:
        yield from _volumes(needs.volumes)
    for index, role in enumerate(needs.roles):
        if not is_role(role):
            yield f"needs.roles[{index}]", f"{role!r} is not a valid Mesos role"


def _ports(ports: tuple[Port, ...]) -> Found:
    for index, port in enumerate(ports):
        at = f"needs.ports[{index}]"
        yield from between(f"{at}.number", port.number, 0, 65535)
        yield from between(f"{at}.container_port", port.container_port or 0, 0, 65535)
        yield from between(f"{at}.alias", port.alias or 0, 0, 65535)
        if port.protocol not in _PROTOCOLS:
            yield f"{at}.protocol", f"must be 'tcp', 'udp' or 'udp,tcp', not {port.protocol!r}"
        if port.name is not None and not re.fullmatch(r"[A-Za-z0-9_-]+", port.name):
            yield f"{at}.name", "may hold only letters, digits, '_' and '-': it names a variable"
    for index in repeats(port.number for port in ports):
        yield f"needs.ports[{index}].number", f"port {ports[index].number} is asked for twice"
    for index in repeats(port.name and port.name.upper().replace("-", "_") for port in ports):
        yield f"needs.ports[{index}].name", f"another port has a name like {ports[index].name!r}"


def _volumes(volumes: tuple[Volume, ...]) -> Found:
    for index, volume in enumerate(volumes):
        at, path = f"needs.volumes[{index}]", volume.path
        if "/" in path:
            yield (
                f"{at}.path",
                f"{path!r} holds a slash, so Mesos would start the task without its volume; "
                "use a plain folder name, and a container mount to put it elsewhere",
            )
        elif path in ("", ".", "..") or CONTROL.search(path) or len(path.encode()) > 255:
            yield f"{at}.path", f"{path!r} is not a folder name"
        elif path in ("stdout", "stderr"):
            yield f"{at}.path", f"Mesos keeps the task's output in a file named {path!r}"
        yield from quantity(f"{at}.size", volume.size)
        if 0 < volume.size < 1000:
            yield f"{at}.size", f"is {units(volume.size)} MB; the least is 1 MB"
        if volume.max_size is not None and volume.type is not DiskType.MOUNT:
            yield f"{at}.max_size", "applies only to a MOUNT disk"
        elif volume.max_size is not None and volume.max_size < volume.size:
            yield f"{at}.max_size", "is below the volume's size"
    for index in repeats(volume.path for volume in volumes):
        yield f"needs.volumes[{index}].path", f"another volume is at {volumes[index].path!r}"
