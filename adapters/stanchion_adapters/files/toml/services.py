"""`[services.NAME]` tables as core values."""

from collections.abc import Iterator
from math import inf

from msgspec.structs import asdict, replace

from stanchion.values.needs import Needs, Port, Strategy, Volume
from stanchion.values.process import Check, Container, Engine, Fetch, Mount, Network, Probe, Process
from stanchion.values.resources import DiskType
from stanchion.values.services import Backoff, Rollout, Service
from stanchion_adapters.files.constraints import read_constraints
from stanchion_adapters.files.drafts import Draft, ServiceDraft, Spelling
from stanchion_adapters.files.places import Place, nearest, suggesting
from stanchion_adapters.files.shapes import conform
from stanchion_adapters.files.toml import shapes
from stanchion_adapters.files.toml.autoscale import read_autoscale
from stanchion_adapters.files.units import pairs, scalars, thousandths

_BASIC_RESOURCES = ("cpus", "mem", "disk", "gpus")
_SPELLING = Spelling(
    starts={
        "name": "",
        "needs": "",
        "needs.scalars": "resources",
        **{f"needs.scalars.{name}": name for name in _BASIC_RESOURCES},
        "process": "",
        "process.argv": "args",
        "process.env": "env",
        "rollout": "update",
        "backoff": "backoff",
    },
    ends={
        "shell": "cmd",
        "command": "cmd",
        "port_index": "port",
        "ready_statuses": "statuses",
        **{f"{key}_s": key for key in ("delay", "interval", "timeout", "grace", "kill_grace")},
        **{f"{key}_s": key for key in ("initial", "max", "stable_after", "staging_timeout")},
        **{f"{key}_s": key for key in ("min_uptime", "replace_unreachable_after")},
    },
)


def read_toml(document: object, place: Place) -> Iterator[Draft]:
    file = conform(document, shapes.ServiceFile, place)
    for name, table in file.services.items() if file else ():
        here = place.at("services", name)
        service = _service(name, table, here)
        yield ServiceDraft(service, here, _spelling(service.process))
        if table.autoscale:
            yield read_autoscale(name, table.autoscale, here.at("autoscale"))


def _spelling(process: Process) -> Spelling:
    """A check's path is given under the name of its protocol."""
    checks = {"health": process.health, "readiness": process.readiness}
    return _SPELLING.with_starts(
        {f"process.{key}.path": f"{key}.{check.probe}" for key, check in checks.items() if check}
    )


def _service(name: str, table: shapes.ServiceTable, place: Place) -> Service:
    needs = _needs(table, place)
    backoff = table.backoff
    service = Service(
        name=name,
        needs=needs,
        process=_process(table, needs.ports, place),
        instances=table.instances,
        constraints=read_constraints([rule.split(maxsplit=2) for rule in table.constraints], place),
        strategy=Strategy(table.strategy),
        rollout=_rollout(table),
        backoff=Backoff(backoff.initial, backoff.factor, backoff.max, backoff.stable_after),
        staging_timeout_s=table.staging_timeout,
    )
    _refuse_overruled(table, place)
    patience = inf if table.single_copy else table.replace_unreachable_after
    if patience is None:
        return service
    return replace(service, replace_unreachable_after_s=None if patience == inf else patience)


def _rollout(table: shapes.ServiceTable) -> Rollout:
    update, usual = table.update, Rollout(0.5, 0.0) if table.single_copy else Rollout()
    return Rollout(
        usual.min_healthy if update.min_healthy is None else update.min_healthy,
        usual.max_surge if update.max_surge is None else update.max_surge,
        update.ordered_start,
        update.min_uptime,
    )


def _refuse_overruled(table: shapes.ServiceTable, place: Place) -> None:
    """A setting that would have no effect is a mistake worth hearing of."""
    if table.volumes or table.single_copy:
        reason = "volumes" if table.volumes else "single_copy"
        for key in ("min_healthy", "max_surge") if table.volumes else ("max_surge",):
            if getattr(table.update, key) is not None:
                place.at("update", key).refuse(f"has no effect on a service with {reason}")
        if table.replace_unreachable_after not in (None, inf):
            place.at("replace_unreachable_after").refuse(
                f"a service with {reason} always waits for an unreachable task"
            )


def _needs(table: shapes.ServiceTable, place: Place) -> Needs:
    basics = {name: getattr(table, name) for name in _BASIC_RESOURCES}
    for name in basics:
        if name in table.resources:
            place.at("resources", name).refuse(f"set {name} on the service itself")
    return Needs(
        scalars=scalars(table.resources | basics),
        ports=tuple(map(_port, table.ports)),
        volumes=tuple(map(_volume, table.volumes)),
        roles=table.roles,
    )


def _port(port: int | str | shapes.PortTable) -> Port:
    if isinstance(port, shapes.PortTable):
        return Port(**asdict(port) | {"labels": pairs(port.labels)})
    name_or_number = _unquoted(port)
    return Port(number=name_or_number) if isinstance(name_or_number, int) else Port(name_or_number)


def _unquoted(port: int | str) -> int | str:
    return int(port) if isinstance(port, str) and port.isdecimal() and len(port) < 10 else port


def _volume(table: shapes.VolumeTable) -> Volume:
    max_size = None if table.max_size is None else thousandths(table.max_size)
    return Volume(table.path, thousandths(table.size), DiskType(table.type.upper()), max_size)


def _process(table: shapes.ServiceTable, ports: tuple[Port, ...], place: Place) -> Process:
    health, readiness = table.health, table.readiness
    return Process(
        shell=table.cmd,
        argv=table.args,
        env=pairs(table.env),
        user=table.user,
        labels=pairs(table.labels),
        fetch=tuple(Fetch(f) if isinstance(f, str) else Fetch(**asdict(f)) for f in table.fetch),
        container=_container(table.container, place.at("container")) if table.container else None,
        health=_check(health, ports, place.at("health")) if health else None,
        readiness=_check(readiness, ports, place.at("readiness")) if readiness else None,
        kill_grace_s=table.kill_grace,
    )


def _container(table: shapes.ContainerTable, place: Place) -> Container:
    parameters = [parameter.partition("=") for parameter in table.parameters]
    for index, (key, sign, _) in enumerate(parameters):
        if not key or not sign or key.startswith("-"):
            place.at("parameters", index).refuse('expected "option=value", with no leading dashes')
    return Container(
        engine=Engine(table.engine),
        image=table.image,
        network=Network(table.network),
        mounts=tuple(Mount(**asdict(mount)) for mount in table.mounts),
        force_pull=table.force_pull,
        privileged=table.privileged,
        parameters=tuple((key, value) for key, _, value in parameters),
    )


def _check(
    table: shapes.HealthTable | shapes.ReadinessTable, ports: tuple[Port, ...], place: Place
) -> Check | None:
    probes = {"http": Probe.HTTP, "https": Probe.HTTPS, "tcp": Probe.TCP, "cmd": Probe.COMMAND}
    keys = [key for key in probes if hasattr(table, key)]
    chosen = [key for key in keys if getattr(table, key)]
    if len(chosen) != 1:
        place.refuse(f"give exactly one of {', '.join(keys)}")
        return None
    check = Check(
        probe=probes[chosen[0]],
        command=table.cmd,
        path=table.http or getattr(table, "https", None) or "/",
        delay_s=table.delay,
        interval_s=table.interval,
        timeout_s=table.timeout,
    )
    if table.port is not None:
        check = _aimed(check, _unquoted(table.port), ports, place.at("port"))
    if isinstance(table, shapes.HealthTable):
        return replace(check, grace_s=table.grace, max_failures=table.max_failures)
    return replace(check, ready_statuses=table.statuses)


def _aimed(check: Check, port: int | str, ports: tuple[Port, ...], place: Place) -> Check:
    names = [each.name or "" for each in ports]
    if check.probe is Probe.COMMAND:
        place.refuse("does not apply to a command check")
    elif isinstance(port, int):
        return replace(check, port=port)
    elif port in names:
        return replace(check, port_index=names.index(port))
    else:
        place.refuse(suggesting(f"no port is named {port!r}", nearest(port, names)))
    return check
