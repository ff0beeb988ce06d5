"""What a task in a LAUNCH is to run."""

import shlex

from msgspec.structs import replace

from stanchion.values.process import Check, Container, Engine, Fetch, Mount, Network, Probe, Process
from stanchion_contracts.master.wire import schema
from stanchion_contracts.master.wire.resources import Invalid


def read_process(task: schema.Task) -> Process:
    command = task.command
    if (command is None) == (task.executor is None):
        raise Invalid(
            "Task should have at least one (but not both) of CommandInfo or ExecutorInfo present"
        )
    if command is None:
        raise Invalid("The fake master does not run custom executors")
    env = []
    for variable in command.environment.variables:
        if variable.value is None:
            raise Invalid(
                f"Task's `CommandInfo` is invalid: Environment variable '{variable.name}'"
                " of type 'VALUE' must have a value set"
            )
        env.append((variable.name, variable.value))
    return Process(
        shell=command.value if command.shell else None,
        argv=() if command.shell else _argv(command),
        env=tuple(env),
        user=command.user,
        labels=tuple((each.key, each.value or "") for each in task.labels.labels),
        fetch=tuple(
            Fetch(uri.value, uri.extract, uri.executable, uri.cache, uri.output_file)
            for uri in command.uris
        ),
        container=_container(task.container) if task.container else None,
        health=_health(task.health_check) if task.health_check else None,
        readiness=_readiness(task.check) if task.check else None,
        kill_grace_s=task.kill_policy.grace_period.nanoseconds / 1e9,
    )


def _argv(command: schema.Command) -> tuple[str, ...]:
    """With a `value`, the first argument is only the name that the program sees as its own."""
    return command.arguments if command.value is None else (command.value, *command.arguments[1:])


def _health(wire: schema.HealthCheck) -> Check:
    if wire.type is None and (wire.command is None) != (wire.http is None):
        wire = replace(wire, type="COMMAND" if wire.command else "HTTP")  # As before Mesos 1.1.
    check = _check(wire, wire.command, "health check")
    if check.probe is Probe.HTTP and wire.http and wire.http.scheme != "http":
        if wire.http.scheme != "https":
            raise Invalid("Task uses invalid health check: Unsupported HTTP health check scheme")
        check = replace(check, probe=Probe.HTTPS)
    return replace(check, grace_s=wire.grace_period_seconds, max_failures=wire.consecutive_failures)


def _readiness(wire: schema.Check) -> Check:
    return _check(wire, wire.command.command if wire.command else None, "check")


def _check(wire: schema.Probing, command: schema.Command | None, kind: str) -> Check:
    if wire.type == "COMMAND" and command:
        text = command.value if command.shell or not command.value else shlex.join(_argv(command))
        check = Check(Probe.COMMAND, text)
    elif wire.type == "HTTP" and wire.http:
        check = Check(Probe.HTTP, path=wire.http.path, port=wire.http.port)
    elif wire.type == "TCP" and wire.tcp:
        check = Check(Probe.TCP, port=wire.tcp.port)
    else:
        raise Invalid(f"Task uses invalid {kind}: Expecting 'type' and the field that it names")
    return replace(
        check,
        delay_s=wire.delay_seconds,
        interval_s=wire.interval_seconds,
        timeout_s=wire.timeout_seconds,
    )


def _container(wire: schema.Container) -> Container:
    if any(volume.host_path is None for volume in wire.volumes):
        raise Invalid("Task's `ContainerInfo` is invalid: Invalid volume: it needs a 'host_path'")
    mounts = tuple(Mount(v.container_path, v.host_path or "", v.mode == "RO") for v in wire.volumes)
    if wire.type == "MESOS":
        image = wire.mesos.image
        named = image and (image.docker or image.appc)
        network = Network.BRIDGE if wire.network_infos else Network.HOST
        force_pull = image is not None and not image.cached
        return Container(Engine.MESOS, named.name if named else None, network, mounts, force_pull)
    docker = wire.docker
    if docker is None:
        return Container(Engine.DOCKER, mounts=mounts)
    return Container(
        Engine.DOCKER,
        docker.image,
        Network.HOST if docker.network == "HOST" else Network.BRIDGE,
        mounts,
        docker.force_pull_image,
        docker.privileged,
        tuple((each.key, each.value) for each in docker.parameters),
    )
