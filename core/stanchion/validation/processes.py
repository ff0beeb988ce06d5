"""What is wrong with a task's command, container and checks."""

import re

from stanchion.validation.fields import (
    CONTROL,
    Found,
    between,
    duration,
    program_text,
    repeats,
)
from stanchion.values.needs import Needs
from stanchion.values.process import Check, Container, Engine, Fetch, Network, Probe, Process


def process_problems(process: Process, needs: Needs) -> Found:
    container = process.container
    yield from _command(process)
    yield from _environment(process.env)
    if process.user is not None and (not process.user or CONTROL.search(process.user)):
        yield "process.user", f"{process.user!r} is not a user name"
    yield from duration("process.kill_grace_s", process.kill_grace_s)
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
        yield from program_text("process.shell", process.shell)
        if process.argv:
            yield "process.argv", "give a shell command or arguments, not both"
        if not process.shell.strip():
            yield "process.shell", "must not be empty"
    elif not has_image and not (process.argv and process.argv[0]):
        yield "process.shell", "nothing to run: give a shell command, arguments or an image"
    for index, argument in enumerate(process.argv):
        yield from program_text(f"process.argv[{index}]", argument)


def _environment(env: tuple[tuple[str, str], ...]) -> Found:
    for name, value in env:
        if not name or "=" in name or CONTROL.search(name):
            # Whatever follows the sign is a value.
            start = name.partition("=")[0]
            yield "process.env", f"a name is empty or holds '=' or a control character: {start!r}"
        else:
            yield from program_text(f"process.env.{name}", f"{name}={value}")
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
            if not path or CONTROL.search(path):
                yield f"{at}.mounts[{index}].{side}", f"{path!r} is not a path"
            elif ":" in path and container.engine is Engine.DOCKER:
                yield f"{at}.mounts[{index}].{side}", "Docker would split this path at the colon"
    paths = {volume.path for volume in needs.volumes}
    for index in repeats([*paths, *(mount.container_path for mount in container.mounts)]):
        field = f"{at}.mounts[{index - len(paths)}].container_path"
        yield field, "a volume or another mount is there"


def _health(check: Check, needs: Needs) -> Found:
    at = "process.health"
    yield from _check(at, check, needs)
    yield from duration(f"{at}.grace_s", check.grace_s)
    yield from between(f"{at}.max_failures", check.max_failures, 1, 2**32 - 1)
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
        yield from between(f"{at}.ready_statuses", status, 100, 599)


def _check(at: str, check: Check, needs: Needs) -> Found:
    yield from duration(f"{at}.delay_s", check.delay_s)
    yield from duration(f"{at}.interval_s", check.interval_s, least=0.001)
    yield from duration(f"{at}.timeout_s", check.timeout_s, least=0.001)
    if check.probe is Probe.COMMAND:
        yield from program_text(f"{at}.command", check.command or "")
        if not (check.command or "").strip():
            yield f"{at}.command", "a command check needs a command"
        return
    if check.command is not None:
        yield f"{at}.command", "applies only to a command check"
    if not re.fullmatch(r"/[^\x00-\x20\x7f]*", check.path):
        yield f"{at}.path", "must start with '/' and hold no spaces or control characters"
    if check.port is not None:
        yield from between(f"{at}.port", check.port, 1, 65535)
    elif not needs.ports:
        yield f"{at}.port_index", "the service has no port to check: give it one"
    elif not 0 <= check.port_index < len(needs.ports):
        have = len(needs.ports)
        yield f"{at}.port_index", f"there is no port {check.port_index}: the service has {have}"
    elif needs.ports[check.port_index].protocol == "udp":
        yield f"{at}.port_index", "a check cannot reach a UDP port"
