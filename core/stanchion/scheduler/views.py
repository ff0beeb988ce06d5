"""The state as an operator sees it: status and volumes."""

from collections.abc import Iterator

from stanchion.reconciliation.tasks import Fate, Phase, Task
from stanchion.scheduler.records import Instance
from stanchion.scheduler.roster import first, members
from stanchion.scheduler.state import Link, State
from stanchion.values.base import Value
from stanchion.values.resources import units


# Every field is always shown, so that a program reading the JSON need know no defaults.
class View(Value, omit_defaults=False, forbid_unknown_fields=False):
    pass


class TaskView(View):
    index: int
    id: str
    state: str
    host: str
    agent: str
    ports: tuple[int, ...]
    version: str
    since: float


class ServiceView(View):
    name: str
    version: str | None
    """None for tasks that were recovered, until their service is applied."""
    wanted: int
    ready: int
    outdated: int
    settled: bool
    """Exactly the wanted instances run, and all are ready on the current version."""
    removed: bool
    lag: int | None
    tasks: tuple[TaskView, ...]


class StatusView(View):
    name: str
    role: str
    framework_id: str | None
    link: Link
    services: tuple[ServiceView, ...]
    unowned_tasks: tuple[str, ...]
    orphan_volumes: int
    pending_orders: int


class VolumeView(View):
    id: str
    state: str
    """requested, proven, spare (its instance is not wanted), orphan or destroying."""
    host: str
    service: str | None = None
    index: int | None = None
    path: str | None = None
    size_mb: str | None = None


def status(state: State, *, tasks: bool = True) -> StatusView:
    """Without `tasks`, its cost follows the number of services alone."""
    names = sorted({*state.services, *state.rosters})
    services = (service_status(state, name, tasks=tasks) for name in names)
    return StatusView(
        state.framework.name,
        state.framework.role,
        state.framework_id,
        state.link,
        tuple(view for view in services if not view.settled or (view.version and not view.removed)),
        tuple(sorted(state.unowned)),
        sum(map(len, state.orphans.values())),
        len(state.orders),
    )


def service_status(state: State, name: str, *, tasks: bool = True) -> ServiceView:
    record, roster, verdict = state.services.get(name), state.roster(name), state.verdicts.get(name)
    count = record.count if record else 0
    wanted = first(count)
    ready = (roster.ready | roster.covered) & (wanted if record else roster.known)
    done = roster.ready & ~(roster.stale | roster.doubled)
    instances = (state.instances[name, index] for index in members(roster.known if tasks else 0))
    return ServiceView(
        name,
        record and record.current.version,
        count,
        ready.bit_count(),
        ((roster.stale | roster.covered) & wanted).bit_count(),
        settled=done == wanted == roster.occupied,
        removed=bool(record and record.removed),
        lag=verdict and verdict.lag,
        tasks=tuple(_task(state, i, task) for i in instances for task in i.tasks),
    )


def _task(state: State, instance: Instance, task: Task) -> TaskView:
    word, site = task_word(state, task), task.site
    return TaskView(
        instance.index,
        task.id,
        word,
        site.hostname,
        site.agent,
        task.ports,
        task.version,
        task.since,
    )


def task_word(state: State, task: Task) -> str:
    if task.doomed and task.phase in (Phase.STAGING, Phase.STARTING, Phase.RUNNING):
        return Phase.KILLING
    if task.phase is not Phase.RUNNING:
        return task.phase
    if not state.answered(task.id):
        return "unconfirmed"
    if task.on_trial:
        return "on-trial"
    if not task.serving:
        return "not-ready" if task.healthy else "not-healthy"
    return "retiring" if task.fate is Fate.RETIRE else "ready"


def volumes(state: State) -> tuple[VolumeView, ...]:
    return tuple(sorted(_volumes(state), key=lambda v: (v.service or "", v.index or 0, v.id)))


def _volumes(state: State) -> Iterator[VolumeView]:
    for key, instance in state.instances.items():
        if claim := instance.claim:
            for held in claim.volumes:
                word = "spare" if not state.wants(key) else "proven" if held.proven else "requested"
                yield VolumeView(
                    held.id, word, claim.site.hostname, *key, held.path, units(held.size)
                )
    for key, orphans in state.orphans.items():
        for each in orphans.values():
            yield VolumeView(
                each.id, "orphan", each.site.hostname, *key, each.path, units(each.size)
            )
    for order in state.orders.values():
        for volume in order.volumes:
            yield VolumeView(volume, "destroying", order.site.hostname)
