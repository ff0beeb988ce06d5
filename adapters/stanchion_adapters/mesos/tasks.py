"""A task as Mesos JSON."""

from stanchion.values.calls import TaskInfo
from stanchion.values.needs import Port
from stanchion.values.process import Check, Container, Engine, Fetch, Mount, Network, Probe, Process
from stanchion_adapters.mesos.resources import Json, encode_labels, encode_resource, present

MESOS_BRIDGE = "mesos-bridge"
"""The CNI network that Marathon and DC/OS use for a Mesos container on a bridge."""


def encode_task(task: TaskInfo) -> Json:
    process = task.process
    return present(
        name=task.name,
        task_id={"value": task.id},
        agent_id={"value": task.agent},
        resources=list(map(encode_resource, task.resources)),
        command=_command(process),
        container=process.container and _container(process.container, task.ports),
        health_check=process.health and _health_check(process.health),
        check=process.readiness and _readiness_check(process.readiness),
        kill_policy={"grace_period": {"nanoseconds": round(process.kill_grace_s * 1e9)}},
        labels=encode_labels(process.labels) if process.labels else None,
        discovery=_discovery(task) if task.ports else None,
    )


def _command(process: Process) -> Json:
    program = process.shell
    if program is None and process.argv and not (process.container and process.container.image):
        program = process.argv[0]
    variables = [{"name": name, "value": value} for name, value in process.env]
    return present(
        shell=process.shell is not None,
        value=program,
        arguments=list(process.argv),
        environment={"variables": variables} if variables else None,
        user=process.user,
        uris=list(map(_uri, process.fetch)),
    )


def _uri(fetch: Fetch) -> Json:
    return present(
        value=fetch.uri,
        extract=fetch.extract,
        executable=fetch.executable,
        cache=fetch.cache,
        output_file=fetch.output_file,
    )


def _container(container: Container, ports: tuple[Port, ...]) -> Json:
    bridged = container.network is Network.BRIDGE
    mappings = [
        {"host_port": port.number, "container_port": port.container_port, "protocol": protocol}
        for port in ports
        if bridged and port.container_port
        for protocol in port.protocol.split(",")
    ]
    volumes = list(map(_mount, container.mounts))
    if container.engine is Engine.DOCKER and container.image:
        docker = present(
            image=container.image,
            network=container.network.name,
            port_mappings=mappings,
            privileged=container.privileged,
            force_pull_image=container.force_pull,
            parameters=[{"key": key, "value": value} for key, value in container.parameters],
        )
        return present(type="DOCKER", docker=docker, volumes=volumes)
    image = {"type": "DOCKER", "docker": {"name": container.image}}
    return present(
        type="MESOS",
        mesos={"image": image | {"cached": not container.force_pull}} if container.image else None,
        network_infos=[present(name=MESOS_BRIDGE, port_mappings=mappings)] if bridged else None,
        volumes=volumes,
    )


def _mount(mount: Mount) -> Json:
    mode = "RO" if mount.read_only else "RW"
    return {"container_path": mount.container_path, "host_path": mount.host_path, "mode": mode}


def _health_check(check: Check) -> Json:
    encoded = _check(check)
    if check.probe is Probe.HTTPS:
        encoded["http"]["scheme"] = "https"
    encoded.update(grace_period_seconds=check.grace_s, consecutive_failures=check.max_failures)
    return encoded


def _readiness_check(check: Check) -> Json:
    encoded = _check(check)
    if check.probe is Probe.COMMAND:
        encoded["command"] = {"command": encoded["command"]}
    return encoded


def _check(check: Check) -> Json:
    probe: Json
    match check.probe:
        case Probe.COMMAND:
            probe = {"type": "COMMAND", "command": {"value": check.command}}
        case Probe.HTTP | Probe.HTTPS:
            probe = {"type": "HTTP", "http": {"port": check.port, "path": check.path}}
        case Probe.TCP:
            probe = {"type": "TCP", "tcp": {"port": check.port}}
    return probe | {
        "delay_seconds": check.delay_s,
        "interval_seconds": check.interval_s,
        "timeout_seconds": check.timeout_s,
    }


def _discovery(task: TaskInfo) -> Json:
    ports = [
        present(
            number=port.number,
            name=port.name,
            protocol=protocol,
            labels=encode_labels(port.labels) if port.labels else None,
        )
        for port in task.ports
        for protocol in port.protocol.split(",")
    ]
    return {"visibility": "FRAMEWORK", "name": task.name, "ports": {"ports": ports}}
