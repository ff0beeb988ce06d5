"""A Marathon app as a service that behaves as it did under Marathon."""

import math

from stanchion.validation.services import INSTANCES_MAX
from stanchion.values.needs import Needs, Port
from stanchion.values.process import Check, Fetch, Network, Probe, Process
from stanchion.values.services import Backoff, Rollout, Service
from stanchion_adapters.files.constraints import read_constraints
from stanchion_adapters.files.drafts import ServiceDraft, Spelling
from stanchion_adapters.files.marathon import containers
from stanchion_adapters.files.marathon.environment import read_environment
from stanchion_adapters.files.marathon.shapes import App
from stanchion_adapters.files.places import Place, nearest, suggesting
from stanchion_adapters.files.units import pairs, scalars

NO_DEPENDENCIES = "services start independently; apply them in the order you need"

_NEVER_KILL = 2**32 - 1
_ONE_EXTRA = 1e-6
"""A surge so small that it comes to one task at any count."""
_STOCK_ROLES = ("*", "slave_public")
"""What Marathon, alone and on DC/OS, fills in for an app that names no role."""

_UNSUPPORTED = {
    "check": "use healthChecks or readinessChecks",
    "dependencies": NO_DEPENDENCIES,
    "executorResources": "tasks run under Mesos's own executors",
    "ipAddress": containers.NO_OWN_ADDRESS,
    "resourceLimits": "a task is limited to what it asks for",
    "secrets": containers.NO_SECRETS,
    "storeUrls": "there is no artifact store; use fetch",
    "tty": "tasks get no terminal",
}
_SPELLING = Spelling(
    starts={
        "name": "id",
        "needs.scalars": "",
        "needs.ports": "portDefinitions",
        "needs.roles": "acceptedResourceRoles",
        "process": "",
        "process.argv": "args",
        "process.env": "env",
        "process.container.image": "container.docker.image",
        "process.container.privileged": "container.docker.privileged",
        "process.container.parameters": "container.docker.parameters",
        "process.health": "healthChecks[0]",
        "process.readiness": "readinessChecks[0]",
        "process.readiness.port_index": "readinessChecks[0].portName",
        "rollout": "upgradeStrategy",
        "backoff": "",
    },
    ends={
        "shell": "cmd",
        "number": "port",
        "alias": "port",
        "container_port": "containerPort",
        "container_path": "containerPath",
        "host_path": "hostPath",
        "max_size": "maxSize",
        "output_file": "destPath",
        "kill_grace_s": "taskKillGracePeriodSeconds",
        "probe": "protocol",
        "port_index": "portIndex",
        "delay_s": "delaySeconds",
        "interval_s": "intervalSeconds",
        "timeout_s": "timeoutSeconds",
        "grace_s": "gracePeriodSeconds",
        "max_failures": "maxConsecutiveFailures",
        "ready_statuses": "httpStatusCodesForReady",
        "min_healthy": "minimumHealthCapacity",
        "max_surge": "maximumOverCapacity",
        "initial_s": "backoffSeconds",
        "factor": "backoffFactor",
        "max_s": "maxLaunchDelaySeconds",
        "replace_unreachable_after_s": "unreachableStrategy.inactiveAfterSeconds",
    },
)


def read_app(app: App, name: str, place: Place) -> ServiceDraft:
    _refuse_unsupported(app, place)
    starts: containers.Starts = {}
    container = containers.read_container(app, place, starts)
    bridged = container is not None and container.network is Network.BRIDGE
    needs = Needs(
        scalars=scalars({"cpus": app.cpus, "mem": app.mem, "disk": app.disk, "gpus": app.gpus}),
        ports=containers.read_ports(app, bridged, place, starts),
        volumes=containers.read_volumes(app, place, starts),
        roles=tuple(sorted(app.accepted_resource_roles)),
    )
    process = Process(
        shell=app.cmd or None,
        argv=app.args,
        env=read_environment(app, name, place),
        user=app.user or None,
        labels=pairs(app.labels),
        fetch=_fetch(app, place, starts),
        container=container,
        health=_health(app, place),
        readiness=_readiness(app, needs.ports, place),
        kill_grace_s=app.task_kill_grace_period_seconds,
    )
    stateful = bool(needs.volumes)
    service = Service(
        name=name,
        needs=needs,
        process=process,
        instances=app.instances,
        constraints=read_constraints(app.constraints, place),
        rollout=_resident_rollout(app, place) if stateful else _rollout(app),
        backoff=Backoff(app.backoff_seconds, app.backoff_factor, app.max_launch_delay_seconds),
        replace_unreachable_after_s=_patience(app, stateful, place),
    )
    return ServiceDraft(service, place, _SPELLING.with_starts(starts))


def _refuse_unsupported(app: App, place: Place) -> None:
    place.refuse_if_set(app, _UNSUPPORTED)
    if app.ip_address == {}:
        # Even when empty, it asks for an address.
        place.at("ipAddress").refuse(f"not supported: {containers.NO_OWN_ADDRESS}")
    if app.executor not in ("", "//cmd"):
        place.at("executor").refuse("not supported: tasks run under Mesos's own executors")
    if app.kill_selection != "YOUNGEST_FIRST":
        place.at("killSelection").refuse("not supported: scaling down stops the highest indexes")
    if app.role not in _STOCK_ROLES:
        place.at("role").refuse(
            "not supported: every service runs in the scheduler's one role; "
            f"remove this and start the scheduler in the role {app.role!r}"
        )


def _fetch(app: App, place: Place, starts: containers.Starts) -> tuple[Fetch, ...]:
    if not app.fetch:
        starts |= {f"process.fetch[{i}].uri": f"uris[{i}]" for i in range(len(app.uris))}
        return tuple(map(Fetch, app.uris))
    if app.uris and app.uris != tuple(artifact.uri for artifact in app.fetch):
        place.at("uris").refuse("differs from fetch; keep one of the two")
    return tuple(
        Fetch(a.uri, a.extract, a.executable, a.cache, a.dest_path or a.output_file)
        for a in app.fetch
    )


def _health(app: App, place: Place) -> Check | None:
    if not app.health_checks:
        return None
    check, *others = app.health_checks
    if others:
        place.at("healthChecks", 1).refuse("not supported: Mesos runs one health check for a task")
    place.at("healthChecks", 0).refuse_if_set(
        check, {"ignoreHttp1xx": "Mesos fails a check that ends on such a status"}
    )
    probe = Probe(check.protocol.removeprefix("MESOS_").lower())
    return Check(
        probe=probe,
        command=check.command.value if check.command and probe is Probe.COMMAND else None,
        path=_rooted(check.path),
        port_index=check.port_index,
        port=check.port,
        delay_s=check.delay_seconds,
        interval_s=check.interval_seconds,
        timeout_s=check.timeout_seconds,
        grace_s=check.grace_period_seconds,
        # Zero means never to Marathon, and at once to Mesos.
        max_failures=check.max_consecutive_failures or _NEVER_KILL,
    )


def _readiness(app: App, ports: tuple[Port, ...], place: Place) -> Check | None:
    if not app.readiness_checks:
        return None
    check, *others = app.readiness_checks
    if others:
        place.at("readinessChecks", 1).refuse("not supported: Mesos runs one such check for a task")
    names = [port.name or "" for port in ports]
    if check.port_name not in names:
        cause = suggesting(f"no port is named {check.port_name!r}", nearest(check.port_name, names))
        place.at("readinessChecks", 0, "portName").refuse(cause)
    return Check(
        probe=Probe(check.protocol.lower()),
        path=_rooted(check.path),
        port_index=names.index(check.port_name) if check.port_name in names else 0,
        interval_s=check.interval_seconds,
        timeout_s=check.timeout_seconds,
        ready_statuses=check.http_status_codes_for_ready or (200,),
    )


def _rooted(path: str) -> str:
    return f"/{path.removeprefix('/')}"


def _rollout(app: App) -> Rollout:
    """Marathon rounds its ceiling down, and adds one task only if that leaves no room at all."""
    floor = app.upgrade_strategy.minimum_health_capacity
    surge = app.upgrade_strategy.maximum_over_capacity
    floor, surge = 1.0 if floor is None else floor, 1.0 if surge is None else surge
    count = app.instances or 1
    if 0 <= floor <= 1 and 0 <= surge <= 1 and 0 < count <= INSTANCES_MAX:
        if math.ceil(count * floor) == count:
            surge = max(surge, _ONE_EXTRA)
        elif count * surge < 1:
            surge = 0.0
    return Rollout(floor, surge)


def _resident_rollout(app: App, place: Place) -> Rollout:
    if app.upgrade_strategy.maximum_over_capacity:
        here = place.at("upgradeStrategy", "maximumOverCapacity")
        here.refuse("must be 0 for an app with persistent volumes")
    # Marathon starts all the instances at once.
    return Rollout(min_healthy=0.5, max_surge=0.0, ordered_start=False)


def _patience(app: App, stateful: bool, place: Place) -> float | None:
    strategy = app.unreachable_strategy
    if strategy is None:
        return None if stateful else 0.0
    if strategy == "disabled":
        return None
    if stateful:
        place.at("unreachableStrategy").refuse(
            'must be "disabled" for an app with persistent volumes: no timer gives up a volume'
        )
    return strategy.inactive_after_seconds
