"""The master's checks that need no state. Each returns what is wrong, or None."""

import re
from itertools import pairwise

from stanchion.values.calls import TaskInfo
from stanchion.values.process import Check, Engine, Probe, Process
from stanchion.values.resources import Resource, Resources
from stanchion_contracts.master.amounts import remembered
from stanchion_contracts.master.messages import FullSubscribe

_DURATION_S_MAX = 2**63 / 1e9
_BAD_IN_ID = re.compile(r"[\x00-\x1f\x7f/\\]")
_BAD_IN_ROLE = re.compile(r"[\x09-\x0d\x20\x7f]")


def id_problem(text: str) -> str | None:
    if not text:
        return "ID must not be empty"
    if len(text.encode()) > 255:
        return "ID must not be greater than 255 characters"
    if text in (".", ".."):
        return f"'{text}' is disallowed"
    if _BAD_IN_ID.search(text):
        return f"'{text}' contains invalid characters"
    return None


def role_problem(role: str) -> str | None:
    if role == "*":
        return None
    for part in role.split("/"):
        if part in ("", ".", "..", "*") or part.startswith("-") or _BAD_IN_ROLE.search(part):
            return f"Role '{role}' cannot include '{part}' as a component"
    return None


def is_below(role: str, ancestor: str) -> bool:
    return role.startswith(ancestor + "/")


@remembered
def subscription_problem(request: FullSubscribe) -> str | None:
    info = request.info
    if repeated := sorted({role for role in info.roles if info.roles.count(role) > 1}):
        return f"'FrameworkInfo.roles' contains duplicate items: {{ {', '.join(repeated)} }}"
    for role in info.roles:
        if problem := role_problem(role):
            if "MULTI_ROLE" in info.capabilities:
                return f"'FrameworkInfo.roles' contains invalid role: {problem}"
            return f"'FrameworkInfo.role' is not a valid role: {problem}"
    if request.framework_id and (problem := id_problem(request.framework_id)):
        return problem
    if not abs(info.failover_timeout_s) < _DURATION_S_MAX:
        return f"The framework failover_timeout ({info.failover_timeout_s:g}) is invalid"
    if foreign := sorted(set(request.suppressed) - set(info.roles)):
        return f"Suppressed roles {{ {', '.join(foreign)} }} are not contained in the set of roles"
    return None


@remembered
def resources_problem(resources: Resources) -> str | None:
    return next(filter(None, map(_resource_problem, resources)), None)


def _resource_problem(resource: Resource) -> str | None:
    amount, reservations = resource.amount, resource.reservations
    if not resource.name:
        return "Empty resource name"
    if isinstance(amount, int):
        if amount < 0:
            return "Invalid scalar resource: value <= 0"
        if resource.name == "gpus" and amount % 1000:
            return "The 'gpus' resource must be an unsigned integer"
    elif isinstance(amount, tuple):
        if any(begin > end for begin, end in amount):
            return "Invalid ranges resource: begin > end"
        if any(second[0] <= first[1] for first, second in pairwise(sorted(amount))):
            return "Invalid ranges resource: overlapping ranges"
    if (resource.source or resource.volume) and resource.name != "disk":
        return f"DiskInfo should not be set for {resource.name} resource"
    for reservation in reservations:
        if reservation.role == "*":
            return 'Invalid reservation: role "*" cannot be reserved'
        if problem := role_problem(reservation.role):
            return problem
    for parent, child in pairwise(reservations):
        if not child.dynamic:
            return "Invalid refined reservation: A refined reservation cannot be STATIC"
        if not is_below(child.role, parent.role):
            return (
                f"Invalid refined reservation: role '{child.role}'"
                f" is not a refinement of '{parent.role}'"
            )
    if resource.volume:
        if not reservations:
            return "Persistent volumes cannot be created from unreserved resources"
        if problem := id_problem(resource.volume.id):
            return f"Invalid persistence ID for persistent volume: {problem}"
    return None


def task_problem(task: TaskInfo) -> str | None:
    process = task.process
    if process.kill_grace_s < 0:
        return "Task's 'kill_policy.grace_period' must be non-negative"
    if process.readiness and (problem := _check_problem(process.readiness, "check")):
        return f"Task uses invalid check: {problem}"
    if process.health and (problem := _check_problem(process.health, "health check")):
        return f"Task uses invalid health check: {problem}"
    if not any(each.amount for each in task.resources):
        return "Task uses no resources"
    if problem := resources_problem(task.resources):
        return f"Task uses invalid resources: {problem}"
    volumes = [(each.role, each.volume.id) for each in task.resources if each.volume]
    if len(set(volumes)) < len(volumes):
        return "Task uses duplicate persistence ID"
    if problem := _container_problem(process):
        return f"Task's `ContainerInfo` is invalid: {problem}"
    return None


def _check_problem(check: Check, kind: str) -> str | None:
    if check.probe is Probe.COMMAND:
        if check.command is None:
            return f"Command {kind} must contain 'shell command'"
    elif check.port is None:
        return f"Expecting 'port' to be set for {check.probe.name} {kind}"
    if check.probe is Probe.HTTPS and kind == "check":
        return "'HTTPS' is not a valid check type"
    if check.probe in (Probe.HTTP, Probe.HTTPS) and not check.path.startswith("/"):
        return f"The path '{check.path}' of HTTP {kind} must start with '/'"
    for name, seconds in (
        ("delay", check.delay_s),
        ("grace_period", check.grace_s),
        ("interval", check.interval_s),
        ("timeout", check.timeout_s),
    ):
        if seconds < 0:
            return f"Expecting '{name}_seconds' to be non-negative"
    return None


def _container_problem(process: Process) -> str | None:
    container = process.container
    if container is None or container.engine is not Engine.DOCKER:
        return None
    if container.image is None:
        return "DockerInfo 'docker' is not set for DOCKER typed ContainerInfo"
    if any(key == "name" for key, _ in container.parameters):
        return "Parameter in DockerInfo must not be 'name'"
    return None
