"""An app's container, network, ports and volumes."""

from stanchion.values.needs import Port, Volume
from stanchion.values.process import Container, Engine, Mount, Network
from stanchion.values.resources import DiskType
from stanchion_adapters.files.marathon import shapes
from stanchion_adapters.files.places import Place
from stanchion_adapters.files.units import pairs, thousandths

NO_OWN_ADDRESS = "a task has no address of its own; use the host or a bridge network"
NO_SECRETS = "there is no secret store"

_UNSUPPORTED = {
    "appc": "only Docker images can be run",
    "linuxInfo": "seccomp and IPC settings are not passed to Mesos",
    "credential": "registry credentials are not passed to Mesos; configure them on the agents",
    "pullConfig": NO_SECRETS,
    "external": "only local persistent volumes and host paths can be mounted",
    "secret": NO_SECRETS,
    "profileName": "disks are chosen by type and size alone",
    "constraints": "disks are chosen by type and size alone",
    "networkNames": NO_OWN_ADDRESS,
}

Starts = dict[str, str]
"""Gathers where this app has the parts of a service, for its `Spelling`."""


def read_container(app: shapes.App, place: Place, starts: Starts) -> Container | None:
    network = _network(app, place)
    if app.container is None:
        return Container(Engine.MESOS, network=network) if network is Network.BRIDGE else None
    place = place.at("container")
    place.refuse_if_set(app.container, _UNSUPPORTED)
    docker = app.container.docker
    engine = Engine((app.container.type or ("DOCKER" if docker else "MESOS")).lower())
    mounts = _mounts(app.container, place, starts)
    if docker is None:
        container = Container(engine, network=network, mounts=mounts)
        return None if container == Container(Engine.MESOS) else container
    place.at("docker").refuse_if_set(docker, _UNSUPPORTED)
    return Container(
        engine=engine,
        image=docker.image,
        network=network,
        mounts=mounts,
        force_pull=docker.force_pull_image,
        privileged=docker.privileged,
        parameters=tuple((parameter.key, parameter.value) for parameter in docker.parameters),
    )


def read_volumes(app: shapes.App, place: Place, starts: Starts) -> tuple[Volume, ...]:
    volumes: list[Volume] = []
    for index, entry in enumerate(app.container.volumes if app.container else ()):
        if disk := entry.persistent:
            here = place.at("container", "volumes", index)
            here.at("persistent").refuse_if_set(disk, _UNSUPPORTED)
            if entry.mode == "RO":
                here.at("mode").refuse("Mesos cannot create a read-only persistent volume")
            ours, theirs = f"needs.volumes[{len(volumes)}]", f"container.volumes[{index}]"
            starts |= {ours: f"{theirs}.persistent", f"{ours}.path": f"{theirs}.containerPath"}
            size, kind = thousandths(disk.size), DiskType(disk.type.upper())
            max_size = None if disk.max_size is None else thousandths(disk.max_size)
            volumes.append(Volume(entry.container_path, size, kind, max_size))
    return tuple(volumes)


def read_ports(app: shapes.App, bridged: bool, place: Place, starts: Starts) -> tuple[Port, ...]:
    definitions = _definitions(app, place, starts)
    if bridged:
        return _mapped_ports(app.container or shapes.Container(), definitions, place, starts)
    if definitions is None:
        return (Port("default"),)
    return tuple(_host_port(definition, app.require_ports) for definition in definitions)


def _host_port(port: shapes.PortDefinition, required: bool) -> Port:
    """Unless it is required, the number is only a service port, and the host's is any."""
    number, alias = (port.port, None) if required else (0, port.port or None)
    return Port(port.name or None, number, None, port.protocol, alias, pairs(port.labels))


def _definitions(
    app: shapes.App, place: Place, starts: Starts
) -> tuple[shapes.PortDefinition, ...] | None:
    if app.ports is None:
        return app.port_definitions
    if app.port_definitions is None:
        for index in range(len(app.ports)):
            for key in ("number", "alias"):
                starts[f"needs.ports[{index}].{key}"] = f"ports[{index}]"
        return tuple(shapes.PortDefinition(number) for number in app.ports)
    if app.ports and app.ports != tuple(each.port for each in app.port_definitions):
        place.at("ports").refuse("differs from portDefinitions; keep one of the two")
    return app.port_definitions


def _mapped_ports(
    container: shapes.Container,
    definitions: tuple[shapes.PortDefinition, ...] | None,
    place: Place,
    starts: Starts,
) -> tuple[Port, ...]:
    path, mappings = "container.portMappings", container.port_mappings
    if container.docker and container.docker.port_mappings is not None and not mappings:
        path, mappings = "container.docker.portMappings", container.docker.port_mappings
    elif container.docker and container.docker.port_mappings:
        place.along(path).refuse("is also given under docker; keep one of the two")
    if mappings is None:
        mappings = (shapes.PortMapping(name="default"),)
    # Marathon maps one port for each definition, at the least.
    mappings += (shapes.PortMapping(),) * (len(definitions or ()) - len(mappings))
    starts["needs.ports"] = path
    for index, mapping in enumerate(mappings):
        starts[f"needs.ports[{index}].number"] = f"{path}[{index}].hostPort"
        place.along(path).at(index).refuse_if_set(mapping, _UNSUPPORTED)
    return tuple(
        Port(m.name or None, m.host_port, m.container_port, m.protocol, labels=pairs(m.labels))
        for m in mappings
    )


def _network(app: shapes.App, place: Place) -> Network:
    modes: list[tuple[str, Place]] = []
    for index, network in enumerate(app.networks):
        modes.append((network.mode, place.at("networks", index, "mode")))
        if network.labels:
            place.at("networks", index, "labels").refuse("not supported: they are not passed on")
    if app.container and app.container.docker and app.container.docker.network:
        modes.append((app.container.docker.network, place.at("container", "docker", "network")))
    chosen = None
    for mode, here in modes:
        meant = Network.HOST if mode.lower() == "host" else Network.BRIDGE
        if mode in ("container", "USER", "NONE"):
            here.refuse(f"{mode!r} is not supported: {NO_OWN_ADDRESS}")
        elif chosen not in (None, meant):
            here.refuse("a task is on one network, and another is already named")
        chosen = chosen or meant
    return chosen or Network.HOST


def _mounts(container: shapes.Container, place: Place, starts: Starts) -> tuple[Mount, ...]:
    mounts: list[Mount] = []
    for index, entry in enumerate(container.volumes):
        here = place.at("volumes", index)
        here.refuse_if_set(entry, _UNSUPPORTED)
        sources = (entry.host_path, entry.persistent, entry.external, entry.secret)
        if sum(source is not None for source in sources) != 1:
            here.refuse("give exactly one of hostPath, persistent")
        elif entry.host_path is not None:
            starts[f"process.container.mounts[{len(mounts)}]"] = f"container.volumes[{index}]"
            mounts.append(Mount(entry.container_path, entry.host_path, entry.mode == "RO"))
    return tuple(mounts)
