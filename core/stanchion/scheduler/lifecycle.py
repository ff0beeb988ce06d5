"""The rules that concern one instance alone."""

from math import log

from msgspec.structs import replace

from stanchion.reconciliation.tasks import OUT_OF_REACH, Fate, Phase, Task, sentence
from stanchion.scheduler.records import Instance, Revision, ServiceRecord
from stanchion.scheduler.roster import Roster
from stanchion.scheduler.state import Link, State
from stanchion.values.process import Process
from stanchion.values.services import Backoff

MOVE_AFTER_S = 60.0
"""How long a volume that was never used waits for its own agent before it is made elsewhere."""

DEATH_MARGIN_S = 10.0
MESSAGE_CHARS_MAX = 300


def review(instance: Instance, record: ServiceRecord, state: State, now: float) -> Instance:
    """Apply every rule whose time has come. Reviewing the result again changes nothing."""
    if state.link is not Link.SUBSCRIBED:
        instance = rewind_fence(instance)  # The loss of its agent would go unheard.
    if instance.index >= record.count:
        instance = sentence_all(instance, Fate.KILL)
    for task in instance.tasks:
        deadline = _deadline(task, instance, record, state)
        if deadline is not None and deadline <= now:
            instance = _overdue(task, instance, record, now)
    for task in instance.tasks:
        # It is kept only while its return would save a launch.
        if task.phase is Phase.WRITTEN_OFF and (
            instance.predecessor or instance.index >= record.count
        ):
            instance = with_task(instance, task.id, None)

    current, old = instance.task, instance.predecessor
    if current is None or not state.answered(current.id):
        return instance
    if old and old.serving and _is_stale(current, record) and not _is_stale(old, record):
        # The update was rolled back, so it is the successor that makes way.
        fate = Fate.KILL if state.answered(old.id) else Fate.KEEP
        return replace(instance, task=sentence(current, fate))
    if current.serving:
        return replace(
            instance, ready_version=current.version, predecessor=old and sentence(old, Fate.KILL)
        )
    if old and _is_stale(current, record):
        return replace(instance, task=sentence(current, Fate.KILL))
    return instance


def _deadline(task: Task, instance: Instance, record: ServiceRecord, state: State) -> float | None:
    """When the task will have been in its phase long enough for something to follow."""
    service = record.definition
    if not state.answered(task.id):
        return None
    match task.phase:
        case Phase.STAGING | Phase.STARTING if not task.doomed:
            return task.since + service.staging_timeout_s
        case Phase.RUNNING if task.on_trial:
            return task.since + service.rollout.min_uptime_s
        case Phase.RUNNING if instance.failures and task.serving and not _is_stale(task, record):
            return task.since + service.backoff.stable_after_s
        case Phase.UNREACHABLE if task.fate is Fate.ABANDON:
            return task.since
        case Phase.UNREACHABLE if not service.stateful:
            patience = service.replace_unreachable_after_s
            return None if patience is None else task.since + patience
    return None


def _overdue(task: Task, instance: Instance, record: ServiceRecord, now: float) -> Instance:
    if task.phase is Phase.RUNNING and task.on_trial:
        return with_task(instance, task.id, replace(task, ready=True))
    if task.phase is Phase.RUNNING:
        return replace(instance, failures=0, last_failure="", retry_at=0.0)
    if task.phase is Phase.UNREACHABLE:
        return with_task(instance, task.id, replace(task, phase=Phase.WRITTEN_OFF))
    service = record.definition
    cause = f"still {task.phase} after {service.staging_timeout_s:g} s"
    return with_task(
        failed(instance, service.backoff, cause, now), task.id, sentence(task, Fate.KILL)
    )


def next_review(
    instance: Instance, record: ServiceRecord, state: State, now: float
) -> float | None:
    times = [_deadline(task, instance, record, state) for task in instance.tasks]
    times += instance.retry_at, instance.fenced_until, move_time(instance, state)
    return min((at for at in times if at is not None and at > now), default=None)


def move_time(instance: Instance, state: State) -> float | None:
    if instance.task or not instance.claim or not instance.claim.movable:
        return None
    if state.link is not Link.SUBSCRIBED or not state.wants(instance.key):
        return None
    return max(instance.retry_at, state.last_subscribed_at or 0.0) + MOVE_AFTER_S


def failed(instance: Instance, backoff: Backoff, cause: str, now: float) -> Instance:
    # Capping the exponent keeps a months-long crash loop from overflowing a float.
    exponent = min(instance.failures, 100 / log(backoff.factor)) if backoff.factor > 1 else 0
    delay_s = min(backoff.max_s, backoff.initial_s * backoff.factor**exponent)
    return replace(
        instance,
        failures=instance.failures + 1,
        last_failure=cause[:MESSAGE_CHARS_MAX],
        retry_at=now + delay_s,
    )


def with_task(instance: Instance, task_id: str, new: Task | None) -> Instance:
    """Swap one of the instance's tasks, or drop it. A predecessor left alone is its task again."""
    if instance.task and instance.task.id != task_id:
        return replace(instance, predecessor=new)
    if new is None:
        return replace(instance, task=instance.predecessor, predecessor=None)
    return replace(instance, task=new)


def fence(instance: Instance, record: ServiceRecord | None, now: float) -> Instance:
    """Mesos frees the resources of a removed framework's tasks while they may still be dying."""
    # The grace on record is only a guess for a task that was adopted or recovered.
    graces = [task.kill_grace_s for task in instance.tasks]
    graces += [record.definition.process.kill_grace_s] if record else []
    wait_s = max(graces, default=Process().kill_grace_s) + DEATH_MARGIN_S
    if instance.claim:
        return replace(instance, fence_s=max(instance.fence_s, wait_s), fenced_until=0.0)
    if record and record.definition.replace_unreachable_after_s is None:
        return replace(instance, fenced_until=now + wait_s)
    return instance


def rewind_fence(instance: Instance) -> Instance:
    """Wait again from the next offer. An agent that was cut off ends the old task on its return."""
    return replace(instance, fenced_until=0.0) if instance.fence_s else instance


def without_tasks(instance: Instance) -> Instance:
    """Nobody will say how they ended, so they may have begun on the volumes."""
    claim = instance.claim and replace(instance.claim, maybe_used=True)
    return replace(instance, task=None, predecessor=None, claim=claim)


def sentence_all(instance: Instance, fate: Fate) -> Instance:
    task, old = instance.task, instance.predecessor
    return replace(
        instance, task=task and sentence(task, fate), predecessor=old and sentence(old, fate)
    )


def on_version(instance: Instance, version: str) -> Instance:
    """A new version starts with no failures against it."""
    if instance.version == version:
        return instance
    return replace(instance, version=version, failures=0, last_failure="", retry_at=0.0)


def needs_trial(instance: Instance, revision: Revision, roster: Roster) -> bool:
    """Mesos says RUNNING even of a command that fails at once, so an update cannot go by that."""
    process = revision.definition.process
    updating = bool(roster.stale) or instance.ready_version not in ("", revision.version)
    return updating and not (process.health or process.readiness)


def revision_for(instance: Instance, record: ServiceRecord) -> Revision:
    """What to launch. A crash must not carry a database to a new version out of its turn."""
    former = record.former
    if former and instance.claim and instance.version == instance.ready_version == former.version:
        return former
    return record.current


def _is_stale(task: Task, record: ServiceRecord) -> bool:
    return not task.doomed and (task.fate is Fate.RETIRE or task.version != record.current.version)


def backing_off(instance: Instance, record: ServiceRecord, now: float) -> bool:
    return now < instance.retry_at and instance.version == revision_for(instance, record).version


def standing(instance: Instance, record: ServiceRecord | None, state: State, now: float) -> Roster:
    """Which of a roster's sets the instance is in."""
    task, old = instance.task, instance.predecessor
    answered = task is None or state.answered(task.id)
    known = instance.key in state.instances
    return Roster(
        known=known,
        occupied=task is not None and (task.phase is not Phase.WRITTEN_OFF or not answered),
        unanswered=not answered,
        missing=task is not None and task.phase in OUT_OF_REACH,
        ready=task is not None and task.serving and answered,
        doubled=old is not None,
        covered=old is not None and old.serving and state.answered(old.id),
        stale=task is not None and record is not None and _is_stale(task, record),
        behind=known and record is not None and instance.version != record.current.version,
        joined=instance.ready_version != "",
        untried=instance.ready_version != instance.version,
        held=now < instance.fenced_until
        or (record is not None and backing_off(instance, record, now))
        # An orphan that bears its name may be its data, so an empty volume must not stand in.
        or (not instance.claim and instance.key in state.orphans),
        pinned=instance.claim is not None,
    )
