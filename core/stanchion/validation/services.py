"""What is wrong with a service as a whole."""

import re
from collections.abc import Iterator
from urllib.parse import quote

import msgspec

from stanchion.scaling.validation import policy_problems
from stanchion.validation.fields import (
    CONTROL,
    Found,
    between,
    duration,
)
from stanchion.validation.needs import needs_problems
from stanchion.validation.processes import process_problems
from stanchion.values.autoscaling import Autoscaling
from stanchion.values.base import Value
from stanchion.values.needs import Constraint, Operator
from stanchion.values.services import Service

SERVICES_MAX = 20_000
INSTANCES_MAX = 100_000
DEFINITION_BYTES_MAX = 200_000
"""As JSON. A store's record must hold it with room to spare."""
NAME_BYTES_MAX = 120
"""Percent-encoded, as it is in task and persistence IDs, which Mesos limits to 255 bytes."""

_COUNT = re.compile(r"0*[1-9][0-9]{0,8}")


class Problem(Value):
    field: str
    """A path into the `Service`, such as `needs.volumes[0].path`; empty for the whole of it."""
    cause: str
    """Never quotes a command or the value of an environment variable."""

    def __str__(self) -> str:
        return f"{self.field}: {self.cause}" if self.field else self.cause


def problems(service: Service) -> tuple[Problem, ...]:
    """Every problem at once. A service with none may be applied."""
    try:
        size = len(msgspec.json.encode(service))
    except UnicodeEncodeError:
        return (Problem("", "holds text that is not valid Unicode"),)
    if size > DEFINITION_BYTES_MAX:
        cause = f"the definition takes {size:,} bytes; the limit is {DEFINITION_BYTES_MAX:,}"
        return (Problem("", cause),)
    return tuple(Problem(field, cause) for field, cause in _service(service))


def autoscaling_problems(policy: Autoscaling) -> Found:
    yield from policy_problems(policy)
    counts = {
        "max_replicas": policy.max_replicas,
        "paused_replicas": policy.paused_replicas or 0,
        "fallback.replicas": policy.fallback.replicas if policy.fallback else 0,
    }
    for field, count in counts.items():
        if count > INSTANCES_MAX:
            yield field, f"is above the limit of {INSTANCES_MAX:,} instances"


def _service(service: Service) -> Found:
    yield from _name(service.name)
    yield from between("instances", service.instances, 0, INSTANCES_MAX)
    yield from needs_problems(service.needs)
    yield from process_problems(service.process, service.needs)
    for index, constraint in enumerate(service.constraints):
        for cause in _constraint(constraint, service.name):
            yield f"constraints[{index}]", cause
    yield from _timing(service)
    if service.autoscaling:
        for field, cause in autoscaling_problems(service.autoscaling):
            yield f"autoscaling.{field}", cause


def _name(name: str) -> Found:
    encoded = len(quote(name, safe="")) + 2 * name.count(".")
    if not name:
        yield "name", "must not be empty"
    elif name.startswith("/"):
        yield "name", "must not start with a slash"
    elif CONTROL.search(name):
        yield "name", "must not hold control characters"
    elif encoded > NAME_BYTES_MAX:
        yield "name", f"takes {encoded} bytes once percent-encoded; the limit is {NAME_BYTES_MAX}"


def _timing(service: Service) -> Found:
    rollout, backoff = service.rollout, service.backoff
    yield from between("rollout.min_healthy", rollout.min_healthy, 0, 1)
    yield from between("rollout.max_surge", rollout.max_surge, 0, 1)
    if rollout.min_healthy == 1 and rollout.max_surge == 0 and not service.stateful:
        yield "rollout", "no update could start: lower the healthy floor, or allow a surge"
    yield from duration("rollout.min_uptime_s", rollout.min_uptime_s)
    yield from duration("backoff.initial_s", backoff.initial_s)
    yield from between("backoff.factor", backoff.factor, 1, 1000)
    yield from duration("backoff.max_s", backoff.max_s)
    yield from duration("backoff.stable_after_s", backoff.stable_after_s)
    yield from duration("replace_unreachable_after_s", service.replace_unreachable_after_s or 0)
    yield from duration("staging_timeout_s", service.staging_timeout_s, least=0.001)


def _constraint(constraint: Constraint, service: str) -> Iterator[str]:
    field, operator, value = constraint.field, constraint.operator, constraint.value
    if not field or (field.startswith("@") and field not in ("@hostname", "@region", "@zone")):
        yield f"{field!r} is not hostname, @region, @zone or the name of an attribute"
    if value is None:
        if operator not in (Operator.UNIQUE, Operator.CLUSTER, Operator.GROUP_BY):
            yield f"{operator} needs a value"
    elif operator is Operator.UNIQUE:
        yield "UNIQUE takes no value"
    elif operator in (Operator.GROUP_BY, Operator.MAX_PER) and not _COUNT.fullmatch(value):
        yield f"{operator} needs a whole number above zero, not {value!r}"
    elif operator in (Operator.WITH, Operator.AWAY_FROM) and value in ("", service):
        yield f"{operator} needs the name of another service"
    elif operator in (Operator.LIKE, Operator.UNLIKE):
        yield from _pattern(value)


def _pattern(pattern: str) -> Iterator[str]:
    classes = re.findall(r"\[([^\]]*)", re.sub(r"\\.", "_", pattern))
    if any("[" in members or "&&" in members for members in classes):
        yield f"{pattern!r} nests or intersects classes, which Java does and Python does not"
        return
    try:
        re.compile(pattern, re.ASCII)
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        yield f"{pattern!r} is not a regular expression: {error}"
