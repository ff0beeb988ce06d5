"""Everything that is wrong with a service, found before anything is reserved.

That is what Mesos would refuse, what it would accept but mishandle, and our own limits.
"""

import re
from collections.abc import Hashable, Iterable, Iterator
from urllib.parse import quote

import msgspec

from stanchion.scaling.validation import policy_problems
from stanchion.values.autoscaling import Autoscaling
from stanchion.values.base import Value
from stanchion.values.needs import Constraint, Needs, Operator, Port, Volume
from stanchion.values.process import Check, Container, Engine, Fetch, Network, Probe, Process
from stanchion.values.resources import DiskType, units
from stanchion.values.services import Service

SERVICES_MAX = 20_000
INSTANCES_MAX = 100_000
DEFINITION_BYTES_MAX = 200_000
"""As JSON. A store's record must hold it with room to spare."""
NAME_BYTES_MAX = 120
"""Percent-encoded, as it is in task and persistence IDs, which Mesos limits to 255 bytes."""
SECONDS_MAX = 10**9
"""Mesos holds a duration as 64 bits of nanoseconds."""
AMOUNT_MAX = 10**12
"""Of one resource. Mesos holds it as a double, which must keep its thousandths."""
ARGUMENT_BYTES_MAX = 128 * 1024 - 1
"""Linux starts no program with a longer argument or environment entry."""

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_ROLE_PART = re.compile(r"(?!-|\.\.?$|\*$)[^\x00-\x20\x7f]+")
_COUNT = re.compile(r"0*[1-9][0-9]{0,8}")
_PROTOCOLS = ("tcp", "udp", "tcp,udp", "udp,tcp")


class Problem(Value):
    field: str
    """A path into the `Service`, such as `needs.volumes[0].path`; empty for the whole of it."""
    cause: str
    """Never quotes a command or the value of an environment variable."""

    def __str__(self) -> str:
        return f"{self.field}: {self.cause}" if self.field else self.cause


Found = Iterator[tuple[str, str]]
"""Fields, each with what is wrong with it."""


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
    yield from _between("instances", service.instances, 0, INSTANCES_MAX)
    yield from _needs(service.needs)
    yield from _process(service.process, service.needs)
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
    elif _CONTROL.search(name):
        yield "name", "must not hold control characters"
    elif encoded > NAME_BYTES_MAX:
        yield "name", f"takes {encoded} bytes once percent-encoded; the limit is {NAME_BYTES_MAX}"


def _timing(service: Service) -> Found:
    rollout, backoff = service.rollout, service.backoff
    yield from _between("rollout.min_healthy", rollout.min_healthy, 0, 1)
    yield from _between("rollout.max_surge", rollout.max_surge, 0, 1)
    if rollout.min_healthy == 1 and rollout.max_surge == 0 and not service.stateful:
        yield "rollout", "no update could start: lower the healthy floor, or allow a surge"
    yield from _seconds("rollout.min_uptime_s", rollout.min_uptime_s)
    yield from _seconds("backoff.initial_s", backoff.initial_s)
    yield from _between("backoff.factor", backoff.factor, 1, 1000)
    yield from _seconds("backoff.max_s", backoff.max_s)
    yield from _seconds("backoff.stable_after_s", backoff.stable_after_s)
    yield from _seconds("replace_unreachable_after_s", service.replace_unreachable_after_s or 0)
    yield from _seconds("staging_timeout_s", service.staging_timeout_s, least=0.001)


def _needs(needs: Needs) -> Found:
    names = [name for name, _ in needs.scalars]
    if not names:
        yield "needs.scalars", "asks for no resources: give it cpus and mem"
    if names != sorted(set(names)):
        yield "needs.scalars", "must be sorted by name, with each name once"
    for name, amount in needs.scalars:
        field = f"needs.scalars.{name}"
        yield from _amount(field, amount)
        if name in ("", "ports"):
            yield field, "is not the name of a scalar resource"
        if name == "gpus" and amount % 1000:
            yield field, f"must be a whole number, not {units(amount)}"
    if needs.ports:
        yield from _ports(needs.ports)
    if needs.volumes:
        yield from _volumes(needs.volumes)
    for index, role in enumerate(needs.roles):
        if role != "*" and not all(map(_ROLE_PART.fullmatch, role.split("/"))):
            yield f"needs.roles[{index}]", f"{role!r} is not a valid Mesos role"


def _ports(ports: tuple[Port, ...]) -> Found:
    for index, port in enumerate(ports):
        at = f"needs.ports[{index}]"
        yield from _between(f"{at}.number", port.number, 0, 65535)
        yield from _between(f"{at}.container_port", port.container_port or 0, 0, 65535)
        yield from _between(f"{at}.alias", port.alias or 0, 0, 65535)
        if port.protocol not in _PROTOCOLS:
            yield f"{at}.protocol", f"must be 'tcp', 'udp' or 'udp,tcp', not {port.protocol!r}"
        if port.name is not None and not re.fullmatch(r"[A-Za-z0-9_-]+", port.name):
            yield f"{at}.name", "may hold only letters, digits, '_' and '-': it names a variable"
    for index in _repeats(port.number for port in ports):
        yield f"needs.ports[{index}].number", f"port {ports[index].number} is asked for twice"
    for index in _repeats(port.name and port.name.upper().replace("-", "_") for port in ports):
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
        elif path in ("", ".", "..") or _CONTROL.search(path) or len(path.encode()) > 255:
            yield f"{at}.path", f"{path!r} is not a folder name"
        elif path in ("stdout", "stderr"):
            yield f"{at}.path", f"Mesos keeps the task's output in a file named {path!r}"
        yield from _amount(f"{at}.size", volume.size)
        if 0 < volume.size < 1000:
            yield f"{at}.size", f"is {units(volume.size)} MB; the least is 1 MB"
        if volume.max_size is not None and volume.type is not DiskType.MOUNT:
            yield f"{at}.max_size", "applies only to a MOUNT disk"
        elif volume.max_size is not None and volume.max_size < volume.size:
            yield f"{at}.max_size", "is below the volume's size"
    for index in _repeats(volume.path for volume in volumes):
        yield f"needs.volumes[{index}].path", f"another volume is at {volumes[index].path!r}"


def _process(process: Process, needs: Needs) -> Found:
    container = process.container
    yield from _command(process)
    yield from _environment(process.env)
    if process.user is not None and (not process.user or _CONTROL.search(process.user)):
        yield "process.user", f"{process.user!r} is not a user name"
    yield from _seconds("process.kill_grace_s", process.kill_grace_s)
    for index, fetch in enumerate(process.fetch):
        yield from _fetch(f"process.fetch[{index}]", fetch)
    if container:
        yield from _container(container, needs)
    if not container or container.network is not Network.BRIDGE:
        for index, port in enumerate(needs.ports):
            if port.container_port is not None:
                yield f"needs.ports[{index}].container_port", "needs a bridge network"
    if process.health:
        yield from _health(process.health, needs)
    if process.readiness:
        yield from _readiness(process.readiness, container, needs)


def _command(process: Process) -> Found:
    has_image = process.container and process.container.image
    if process.shell is not None:
        yield from _argument("process.shell", process.shell)
        if process.argv:
            yield "process.argv", "give a shell command or arguments, not both"
        if not process.shell.strip():
            yield "process.shell", "must not be empty"
    elif not has_image and not (process.argv and process.argv[0]):
        yield "process.shell", "nothing to run: give a shell command, arguments or an image"
    for index, argument in enumerate(process.argv):
        yield from _argument(f"process.argv[{index}]", argument)


def _environment(env: tuple[tuple[str, str], ...]) -> Found:
    for name, value in env:
        if not name or "=" in name or _CONTROL.search(name):
            # Whatever follows the sign is a value.
            start = name.partition("=")[0]
            yield "process.env", f"a name is empty or holds '=' or a control character: {start!r}"
        else:
            yield from _argument(f"process.env.{name}", f"{name}={value}")
    if len(dict(env)) < len(env):
        yield "process.env", "a variable is set twice"


def _fetch(at: str, fetch: Fetch) -> Found:
    # The fetcher's own rule. A URI may hold a password, so it is not quoted.
    if not fetch.uri or any(character in fetch.uri for character in "\\'\0"):
        yield f"{at}.uri", "must not be empty, nor hold a backslash, a single quote or NUL"
    elif re.fullmatch(r"[^/]{2,}://[^/]*/?", fetch.uri):
        yield f"{at}.uri", "names a host but no file"
    target = fetch.output_file
    if target is not None and (target[:1] in ("", "/") or ".." in target.split("/")):
        yield f"{at}.output_file", f"{target!r} is not a path inside the sandbox"


def _container(container: Container, needs: Needs) -> Found:
    at = "process.container"
    if container.image == "" or (container.image is None and container.engine is Engine.DOCKER):
        yield f"{at}.image", "an image is required"
    if container.engine is Engine.DOCKER:
        if any(name == "gpus" for name, _ in needs.scalars):
            yield "needs.scalars.gpus", "only the Mesos containerizer hands GPUs to a task"
        if any(key == "name" for key, _ in container.parameters):
            yield f"{at}.parameters", "Mesos names the container itself, and refuses 'name'"
    else:
        for option in ("privileged", "parameters"):
            if getattr(container, option):
                yield f"{at}.{option}", "only the Docker containerizer honours this"
    for index, mount in enumerate(container.mounts):
        for side in ("container_path", "host_path"):
            path = getattr(mount, side)
            if not path or _CONTROL.search(path):
                yield f"{at}.mounts[{index}].{side}", f"{path!r} is not a path"
            elif ":" in path and container.engine is Engine.DOCKER:
                yield f"{at}.mounts[{index}].{side}", "Docker would split this path at the colon"
    paths = {volume.path for volume in needs.volumes}
    for index in _repeats([*paths, *(mount.container_path for mount in container.mounts)]):
        field = f"{at}.mounts[{index - len(paths)}].container_path"
        yield field, "a volume or another mount is there"


def _health(check: Check, needs: Needs) -> Found:
    at = "process.health"
    yield from _check(at, check, needs)
    yield from _seconds(f"{at}.grace_s", check.grace_s)
    yield from _between(f"{at}.max_failures", check.max_failures, 1, 2**32 - 1)
    if check.ready_statuses:
        yield f"{at}.ready_statuses", "Mesos passes a health check on any status from 200 to 399"


def _readiness(check: Check, container: Container | None, needs: Needs) -> Found:
    at = "process.readiness"
    yield from _check(at, check, needs)
    if container and container.engine is Engine.DOCKER:
        yield (
            at,
            "Mesos's Docker executor aborts on a readiness check; "
            "use a health check, or run the image with the Mesos containerizer",
        )
    if check.probe is Probe.HTTPS:
        yield f"{at}.probe", "Mesos cannot check readiness over HTTPS"
    if check.ready_statuses and check.probe in (Probe.COMMAND, Probe.TCP):
        yield f"{at}.ready_statuses", "applies only to an HTTP check"
    for status in check.ready_statuses:
        yield from _between(f"{at}.ready_statuses", status, 100, 599)


def _check(at: str, check: Check, needs: Needs) -> Found:
    yield from _seconds(f"{at}.delay_s", check.delay_s)
    yield from _seconds(f"{at}.interval_s", check.interval_s, least=0.001)
    yield from _seconds(f"{at}.timeout_s", check.timeout_s, least=0.001)
    if check.probe is Probe.COMMAND:
        yield from _argument(f"{at}.command", check.command or "")
        if not (check.command or "").strip():
            yield f"{at}.command", "a command check needs a command"
        return
    if check.command is not None:
        yield f"{at}.command", "applies only to a command check"
    if not re.fullmatch(r"/[^\x00-\x20\x7f]*", check.path):
        yield f"{at}.path", "must start with '/' and hold no spaces or control characters"
    if check.port is not None:
        yield from _between(f"{at}.port", check.port, 1, 65535)
    elif not needs.ports:
        yield f"{at}.port_index", "the service has no port to check: give it one"
    elif not 0 <= check.port_index < len(needs.ports):
        have = len(needs.ports)
        yield f"{at}.port_index", f"there is no port {check.port_index}: the service has {have}"
    elif needs.ports[check.port_index].protocol == "udp":
        yield f"{at}.port_index", "a check cannot reach a UDP port"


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


def _between(field: str, value: float, least: float, most: float) -> Found:
    if not least <= value <= most:
        yield field, f"must be from {least:,} to {most:,}, not {value}"


def _seconds(field: str, value: float, least: float = 0) -> Found:
    return _between(field, value, least, SECONDS_MAX)


def _amount(field: str, thousandths: int) -> Found:
    if not 0 < thousandths <= AMOUNT_MAX * 1000:
        yield field, f"must be from 0.001 to {AMOUNT_MAX:,}"


def _argument(field: str, text: str) -> Found:
    if "\0" in text:
        yield field, "holds a NUL character, where Mesos would cut it short"
    if len(text.encode()) > ARGUMENT_BYTES_MAX:
        yield field, f"is longer than the {ARGUMENT_BYTES_MAX:,} bytes that Linux allows"


def _repeats(keys: Iterable[Hashable]) -> Iterator[int]:
    """The positions of keys seen before. Empty keys never count."""
    seen = set()
    for index, key in enumerate(keys):
        if key and key in seen:
            yield index
        seen.add(key)
