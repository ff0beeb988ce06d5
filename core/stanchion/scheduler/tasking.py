"""From a placement to what Mesos launches."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from stanchion.offers.placer import Placed
from stanchion.values.calls import Framework, Launch, Operation, TaskInfo
from stanchion.values.names import claim_id, task_id
from stanchion.values.needs import Port
from stanchion.values.offers import Site
from stanchion.values.process import Check, Probe
from stanchion.values.resources import Resources
from stanchion.values.services import Service, version_of
from stanchion.volumes.claims import Claim
from stanchion.volumes.matching import reserve_and_create


def task_info(
    service: Service,
    index: int,
    task_id: str,
    site: Site,
    resources: Resources,
    port_numbers: tuple[int, ...],
    peers: Mapping[int, str] | None = None,
) -> TaskInfo:
    """`peers` gives the addresses of the service's instances, by index."""
    ports = tuple(map(_given, service.needs.ports, port_numbers))
    others = {i: address for i, address in (peers or {}).items() if i != index}
    env = {
        "HOST": site.hostname,
        "MESOS_TASK_ID": task_id,
        "STANCHION_SERVICE": service.name,
        "STANCHION_INDEX": str(index),
        "STANCHION_PEERS": ",".join(others.values()),
    }
    if service.stateful:
        env |= {f"STANCHION_PEER_{i}": address for i, address in others.items()}
    process = service.process
    process = replace(
        process,
        env=tuple((env | _port_variables(ports) | dict(process.env)).items()),
        health=_aimed(process.health, ports),
        readiness=_aimed(process.readiness, ports),
    )
    return TaskInfo(task_id, f"{service.name}-{index}", site.agent, resources, process, ports)


def launch_operations(
    service: Service, placed: Placed, token: str, framework: Framework | None = None
) -> tuple[Operation, ...]:
    """What to put in an ACCEPT of `placed.pool.offer_ids`. `token` must be new, and have no dot.

    A service with volumes needs the `framework`, whose name will own them.
    """
    key, site = (service.name, placed.instance), placed.pool.site
    preparation: tuple[Operation, ...] = ()
    resources, claim = placed.slices.resources, None
    if service.stateful:
        if framework is None:
            raise ValueError(f"{service.name} has volumes, which need a framework to own them")
        claim = claim_id(key, token)
        match = reserve_and_create(Claim(claim, site), service.needs, placed.slices, framework)
        preparation, resources = match.operations, match.resources
    name = task_id(key, version_of(service), token, claim)
    task = task_info(service, placed.instance, name, site, resources, placed.slices.ports)
    return (*preparation, Launch((task,)))


def _given(port: Port, number: int) -> Port:
    inside = number if port.container_port == 0 else port.container_port
    return replace(port, number=number, container_port=inside)


def _port_variables(ports: tuple[Port, ...]) -> dict[str, str]:
    variables = {}
    for position, port in enumerate(ports):
        number = str(port.number)
        variables[f"PORT{position}"] = number
        variables[f"PORT_{port.alias or port.container_port or number}"] = number
        if port.name:
            variables[f"PORT_{re.sub('[^A-Z0-9_]', '_', port.name.upper())}"] = number
    if ports:
        variables["PORT"] = variables["PORT0"]
        variables["PORTS"] = ",".join(str(port.number) for port in ports)
    return variables


def _aimed(check: Check | None, ports: tuple[Port, ...]) -> Check | None:
    if check is None or check.probe is Probe.COMMAND or check.port is not None:
        return check
    # Mesos runs a check inside the task's network namespace.
    port = ports[check.port_index]
    return replace(check, port=port.container_port or port.number)
