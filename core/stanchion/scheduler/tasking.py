"""From a placement to what Mesos launches."""

import re
from functools import lru_cache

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

SEEDS = 32
"""A task is told the addresses of the instances with an index below this."""

Seeds = tuple[tuple[int, str], ...]
"""Indexes, with their instances' addresses."""


def task_info(
    service: Service,
    index: int,
    task_id: str,
    site: Site,
    resources: Resources,
    port_numbers: tuple[int, ...],
    seeds: Seeds = (),
) -> TaskInfo:
    ports = tuple(map(_given, service.needs.ports, port_numbers))
    env = {
        "HOST": site.hostname,
        "MESOS_TASK_ID": task_id,
        "STANCHION_SERVICE": service.name,
        "STANCHION_INDEX": str(index),
    }
    process = service.process
    env.update(_peer_variables(seeds, min(index, SEEDS), service.stateful))
    env.update(_port_variables(ports))
    env.update(process.env)
    process = replace(
        process,
        env=tuple(env.items()),
        health=_aimed(process.health, ports),
        readiness=_aimed(process.readiness, ports),
    )
    return TaskInfo(task_id, f"{service.name}-{index}", site.agent, resources, process, ports)


def launch_operations(
    service: Service, placed: Placed, token: str, framework: Framework | None = None
) -> tuple[Operation, ...]:
    """What to put in an ACCEPT of `placed.pool.offer_ids`. `token` must never be used twice.

    A service with volumes needs the `framework`, whose name will own them.
    """
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", token):
        raise ValueError(f"a token has 1 to 64 letters, digits, '-' and '_', unlike {token!r}")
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


# All the tasks beyond the seeds share one copy.
@lru_cache(maxsize=64)
def _peer_variables(seeds: Seeds, own_index: int, stateful: bool) -> tuple[tuple[str, str], ...]:
    others = [seed for seed in seeds if seed[0] != own_index]
    by_index = [(f"STANCHION_PEER_{i}", address) for i, address in others] if stateful else []
    return ("STANCHION_PEERS", ",".join([address for _, address in others])), *by_index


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
