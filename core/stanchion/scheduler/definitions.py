"""Applying service definitions."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from stanchion.reconciliation.tasks import new_task
from stanchion.scaling.replicas import bounded_replicas
from stanchion.scheduler import ledger, lifecycle, statuses
from stanchion.scheduler.alarms import Purpose
from stanchion.scheduler.effects import Cause, Refusal
from stanchion.scheduler.records import Instance, Revision, ServiceRecord
from stanchion.scheduler.roster import first, members
from stanchion.scheduler.state import Files, State
from stanchion.scheduler.turn import Turn, discard
from stanchion.validation.services import SERVICES_MAX, problems
from stanchion.values.services import Service, digest, version_of
from stanchion.volumes.claims import unsafe_changes


def store_service(turn: Turn, record: ServiceRecord) -> None:
    name = record.definition.name
    old = turn.state.services.get(name)
    if record == old:
        return
    turn.write(record)
    peers = turn.state.peers.unheed(old.definition) if old else turn.state.peers
    turn.update(services=turn.state.services.set(name, record), peers=peers.heed(record.definition))
    affected = turn.state.roster(name).known
    if old and old.current == record.current:
        affected &= first(old.count) ^ first(record.count)
    else:
        turn.want_fresh_offers()
    ledger.refresh(turn, name, affected)

    if record.autoscaling != (old and old.autoscaling):
        turn.update(verdicts=discard(turn.state.verdicts, name))
        turn.wake((Purpose.POLL, name), record.autoscaling and turn.now)


def apply(turn: Turn, services: tuple[Service, ...]) -> Refusal | None:
    if refusal := _refusal(turn.state, services):
        return refusal
    for service in services:
        _define(turn, service, turn.now, filed=None)
    for _, status in sorted(turn.state.unowned.items()):
        statuses.on_stray(turn, status)
    return None


def apply_files(turn: Turn, files: Files) -> Refusal | None:
    """Apply what is new in `run`'s files, undoing nothing that an operator has done since."""
    changed = []
    for service in files.services:
        record, filed = turn.state.services.get(service.name), digest(service)
        if record and record.filed == filed:
            continue
        if record and record.defined_at > files.read_at:
            turn.note("apply", service.name, "its file is skipped: it has been redefined since")
        else:
            changed.append((service, filed))
    refusal = _refusal(turn.state, tuple(service for service, _ in changed))
    if refusal and files.taking_over:
        text = f"skipped, and the stored definitions stand: {refusal.message}"
        turn.note("apply", "files", text, warning=True)
        return None
    if refusal:
        return refusal
    for service, filed in changed:
        _define(turn, service, files.read_at, filed)
    return None


def _define(turn: Turn, service: Service, at: float, filed: str | None) -> None:
    state, old = turn.state, turn.state.services.get(service.name)
    current = Revision(service, version_of(service))
    # Tasks with no service record were recovered from Mesos, perhaps after scaling up.
    running = old.count if old else state.roster(service.name).occupied.bit_length()
    if service.autoscaling:
        count = bounded_replicas(service.autoscaling, running)
    else:
        count = service.instances if old else max(service.instances, running)
    former = old and _former(state, old, current)
    if not old or (old.current, old.count, old.removed) != (current, count, False):
        turn.note("apply", service.name, f"version {current.version}, {count} wanted")
    for index in () if old else members(state.roster(service.name).known):
        _complete(turn, state.instances[service.name, index], current)
    store_service(turn, ServiceRecord(current, count, at, former, filed or (old and old.filed)))


def _complete(turn: Turn, instance: Instance, revision: Revision) -> None:
    """Give a recovered instance what only its definition knows: its checks and its kill grace."""
    task, process = instance.task, revision.definition.process
    if task and task.version == revision.version:
        fresh = new_task(task.id, task.site, task.version, process, task.ports, task.since)
        instance = replace(instance, task=replace(fresh, phase=task.phase, fate=task.fate))
        ledger.mark_unanswered(turn, task.id)
    if instance.fence_s:
        fence_s = max(instance.fence_s, process.kill_grace_s + lifecycle.DEATH_MARGIN_S)
        instance = replace(instance, fence_s=fence_s)
    ledger.save(turn, instance)


def _former(state: State, old: ServiceRecord, current: Revision) -> Revision | None:
    """Of the revisions in hand, the one that most instances with volumes have been ready on."""
    name = current.definition.name
    instances = (state.instances[name, index] for index in members(state.roster(name).pinned))
    uses = Counter(instance.ready_version for instance in instances)
    used = (
        r
        for r in (old.current, old.former)
        if r and r.version != current.version and uses[r.version]
    )
    return max(used, key=lambda revision: uses[revision.version], default=None)


def _refusal(state: State, services: tuple[Service, ...]) -> Refusal | None:
    names = Counter(service.name for service in services)
    invalid = [f"{name}: is defined {times} times" for name, times in names.items() if times > 1]
    invalid += [f"{s.name}: {p.field}: {p.cause}" for s in services for p in problems(s)]
    if len(state.services) + sum(name not in state.services for name in names) > SERVICES_MAX:
        invalid.append(f"there may be at most {SERVICES_MAX} services")
    if invalid:
        return Refusal(Cause.INVALID, "\n".join(invalid))
    conflicts = {f"{s.name}: {cause}": None for s in services for cause in _conflicts(state, s)}
    return Refusal(Cause.CONFLICT, "\n".join(conflicts)) if conflicts else None


def _conflicts(state: State, service: Service) -> Iterator[str]:
    if service.stateful and state.framework.role == "*":
        yield "volumes cannot be reserved for the role *"
    old = state.services.get(service.name)
    if old and old.definition.needs.volumes == service.needs.volumes:
        return
    for index in members(state.roster(service.name).pinned):
        if claim := state.instances[service.name, index].claim:
            yield from unsafe_changes(claim, service.needs.volumes)
