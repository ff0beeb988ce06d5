"""Launching, recording, replacing and killing tasks."""

from collections.abc import Iterator

from stanchion.reconciliation.tasks import Phase, Task
from stanchion.scheduler.records import Instance
from stanchion.values.calls import Accept, Acknowledge, Kill, Launch
from stanchion.values.reports import Status, TaskState
from stanchion_contracts.master.state import ACTIVE
from stanchion_contracts.proof.happenings import Arrived, Decided, Started
from stanchion_contracts.proof.world import World, name_of, recorded

_LAUNCHING = (Phase.STAGING, Phase.STARTING)


def a_launch_is_recorded_first(decided: Decided) -> Iterator[str]:
    for task in decided.launches:
        if decided.after.framework_id is None:
            yield f"{task.id} is launched with no framework ID in the store"
        if not decided.after.task(task.id):
            yield f"{task.id} is launched, and is not in the store"


def an_update_is_recorded_before_it_is_acknowledged(decided: Decided) -> Iterator[str]:
    status = decided.event
    for call in decided.calls:
        if not isinstance(call, Acknowledge):
            continue
        if not isinstance(status, Status) or status.uuid != call.uuid:
            yield f"it acknowledges an update of {call.task_id} that it has not just heard"
            continue
        task = decided.after.task(call.task_id)
        if task and status.state not in ACTIVE:
            yield f"{task.id} has ended, and the store still has it"
        elif task and status.state is TaskState.RUNNING and task.phase in _LAUNCHING:
            yield f"{task.id} runs, and the store has it as {task.phase}"


def a_task_id_is_new_and_names_its_instance(decided: Decided) -> Iterator[str]:
    for task in decided.launches:
        if task.id in decided.before.history.tasks:
            yield f"{task.id} has been used before"
        if task.name != "{}-{}".format(*name_of(task.id).key):
            yield f"{task.id} does not name {task.name}"


def a_task_is_replaced_only_once_mesos_has_answered(decided: Decided) -> Iterator[str]:
    world = decided.after
    for before, after in decided.changes:
        for task in before.tasks:
            if recorded(after, task.id) or not world.unended(task.id, task.site.agent):
                continue
            if not _may_be_given_up(world, before, task):
                yield f"{task.id} is alive, and its record is dropped"
        old = after.predecessor
        surging = after.task and not recorded(before, after.task.id)
        if old and surging and (after.claim or not is_outdated(world, old.id)):
            yield f"{after.label} is given a second task beside {old.id}"


def _may_be_given_up(world: World, instance: Instance, task: Task) -> bool:
    past, record = world.past(task.id), world.service(instance.service)
    if past.forsaken or _is_of_a_removed_framework(world, task):
        return True
    if record is None or record.definition.stateful or past.missing_since is None:
        return False
    patience = record.definition.replace_unreachable_after_s
    return patience is not None and world.now - past.missing_since >= patience


def _is_of_a_removed_framework(world: World, task: Task) -> bool:
    refs = world.cluster.agents[task.site.agent].tasks
    return any(ref.id == task.id and ref.framework in world.history.removed for ref in refs)


def a_single_copy_runs_once(started: Started) -> Iterator[str]:
    world, key = started.world, name_of(started.ref.id).key
    record = world.service(key[0])
    if record is None or world.past(started.ref.id).forsaken:
        return
    service = record.definition
    waits = service.replace_unreachable_after_s is None and not service.rollout.max_surge
    if not (waits or service.stateful):
        return
    for agent in world.cluster.agents.values():
        for ref, task in agent.tasks.items():
            if task.alive and name_of(ref.id).key == key and not world.past(ref.id).forsaken:
                yield f"{started.ref.id} starts while {ref.id} is alive"


def no_live_task_is_ignored(decided: Decided) -> Iterator[str]:
    status, world = decided.event, decided.after
    if not (isinstance(status, Status) and decided.complete and status.state in ACTIVE):
        return
    key = name_of(status.task_id).key
    if world.task(status.task_id) or world.service(key[0]) is None:
        return
    if not (world.past(status.task_id).dismissed or status.task_id in _killed(decided)):
        yield f"{status.task_id} is neither adopted nor killed"


def no_task_is_killed_without_cause(decided: Decided) -> Iterator[str]:
    world = decided.after
    for before, after in decided.changes:
        for task in newly_doomed(before, after):
            outdone = task == after.predecessor and not world.past(task.id).vouched
            if not (outdone or has_cause_to_die(world, task) or is_outdated(world, task.id)):
                yield f"{task.id} is wanted and up to date, and is marked to be killed"
    for task_id in _killed(decided):
        name, record = name_of(task_id), world.task(task_id)
        instance = world.instance(name.key)
        if record:
            if not record.doomed:
                yield f"{task_id} is killed, and the store does not say so"
        elif world.service(name.key[0]) is None:
            yield f"{task_id} is killed, though its service has no record"
        elif world.wants(name.key) and not (instance.task or world.past(task_id).dismissed):
            claim = instance.claim and instance.claim.id
            if name.claim == claim:
                yield f"{task_id} is killed, though its instance could adopt it"


def a_late_call_is_harmless(arrived: Arrived) -> Iterator[str]:
    world, call = arrived.world, arrived.call
    if isinstance(call, Kill):
        task = world.task(call.task_id)
        if task and not (task.doomed or world.past(task.id).dismissed):
            yield f"{task.id} is killed, though the store wants it"
    elif isinstance(call, Accept):
        launches = (t for op in call.operations if isinstance(op, Launch) for t in op.tasks)
        for launch in launches:
            if not world.task(launch.id):
                yield f"{launch.id} is launched, though the store has given it up"


def newly_doomed(before: Instance, after: Instance) -> Iterator[Task]:
    for task in after.tasks:
        earlier = recorded(before, task.id)
        if task.doomed and not (earlier and earlier.doomed):
            yield task


def has_cause_to_die(world: World, task: Task) -> bool:
    """Any cause other than an update."""
    key, past = name_of(task.id).key, world.past(task.id)
    record = world.service(key[0])
    if record is None or past.dismissed or not world.wants(key):
        return record is not None or past.dismissed
    overdue = world.now - past.launched_at >= record.definition.staging_timeout_s
    return overdue and past.ran_at is None


def is_outdated(world: World, task_id: str) -> bool:
    return not world.is_current(task_id) or world.past(task_id).retired


def _killed(decided: Decided) -> list[str]:
    return [call.task_id for call in decided.calls if isinstance(call, Kill)]
