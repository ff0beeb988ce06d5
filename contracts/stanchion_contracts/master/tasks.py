"""The life of a task on its agent, and how word of it reaches its framework."""

from base64 import b64encode
from hashlib import blake2b
from uuid import UUID

from msgspec.structs import replace

from stanchion.values.calls import Acknowledge, Kill
from stanchion.values.process import Probe
from stanchion.values.reports import Status, TaskState
from stanchion_contracts.master.amounts import plus, remembered
from stanchion_contracts.master.messages import FrameworkInfo
from stanchion_contracts.master.state import ACTIVE, Framework, Life, Link, Ref, Task
from stanchion_contracts.master.steps import Draft, Forwarded, Signalled, transition

NO_RESULT = -1
MASTER, AGENT, EXECUTOR = "SOURCE_MASTER", "SOURCE_AGENT", "SOURCE_EXECUTOR"
RECONCILIATION = "REASON_RECONCILIATION"

_UNKNOWN_TASK = {
    Link.UP: (TaskState.GONE, "Task is unknown to the agent"),
    Link.SILENT: (TaskState.GONE, "Task is unknown to the agent"),
    Link.UNREACHABLE: (TaskState.UNREACHABLE, "Task is unreachable"),
    Link.GONE: (TaskState.GONE_BY_OPERATOR, "Task is gone"),
    None: (TaskState.UNKNOWN, "Task is unknown"),
}


@transition
def start_task(draft: Draft, ref: Ref) -> None:
    """A staged task's process starts."""
    task = draft.task(ref)
    if task is None or task.life is not Life.STAGED:
        return
    if volumes := task.volumes:
        draft.edit_agent(ref.agent, written=draft.agents[ref.agent].written.union(volumes))
    draft.put_task(ref, replace(task, life=Life.RUNNING))
    _announce(draft, ref, TaskState.STARTING)
    _announce(draft, ref, TaskState.RUNNING)


@transition
def report_health(draft: Draft, ref: Ref, healthy: bool = True) -> None:
    """A health check passes or fails. Every failure is reported, but only a first success."""
    task = draft.task(ref)
    checked = task and task.life is Life.RUNNING and task.info.process.health
    if task and checked and not (healthy and task.latest.healthy):
        reason = "REASON_TASK_HEALTH_CHECK_STATUS_UPDATED"
        queue_update(draft, ref, replace(task.latest, healthy=healthy, reason=reason))


@transition
def report_readiness(draft: Draft, ref: Ref, result: int | None = None) -> None:
    """A readiness check gives a result, as in `Status.check`; by default one that passes."""
    task = draft.task(ref)
    if task and task.life is Life.RUNNING and (check := task.info.process.readiness):
        if result is None:
            result = min(check.ready_statuses, default=200) if check.probe is Probe.HTTP else 0
        if result != task.latest.check:
            reason = "REASON_TASK_CHECK_STATUS_UPDATED"
            queue_update(draft, ref, replace(task.latest, check=result, reason=reason))


@transition
def kill_unhealthy(draft: Draft, ref: Ref) -> None:
    """The executor gives up on a task that keeps failing its health check."""
    task = draft.task(ref)
    if task and task.life is Life.RUNNING and task.latest.healthy is False:
        draft.put_task(ref, replace(task, killed_unhealthy=True))
        deliver_kill(draft, ref)


@transition
def end_task(draft: Draft, ref: Ref, exit_status: int = 1, message: str | None = None) -> None:
    """A dying task is gone at last, a running one exits, or a staged one fails to launch."""
    task = draft.task(ref)
    if task is None:
        return
    if task.life is Life.STAGED:
        message = message or "Failed to launch container"
        abort(draft, ref, TaskState.FAILED, "REASON_CONTAINER_LAUNCH_FAILED", message)
    elif task.life is Life.RUNNING:
        state = TaskState.FAILED if exit_status else TaskState.FINISHED
        _announce(draft, ref, state, message or f"Command exited with status {exit_status}")
    elif task.life is Life.DYING:
        message = message or "Command terminated with signal Terminated"
        _announce(draft, ref, TaskState.KILLED, message, False if task.killed_unhealthy else None)


@transition
def resend_update(draft: Draft, ref: Ref) -> None:
    """The agent repeats the update for which it awaits an acknowledgement."""
    if draft.task(ref):
        forward(draft, ref)


def kill(draft: Draft, framework: Framework, call: Kill) -> None:
    found = _on_the_books(draft, framework, call.task_id)
    if found is None:
        reconcile(draft, framework, ((call.task_id, call.agent),))
        return
    ref, task = found
    if call.agent not in (None, ref.agent):
        return
    if draft.agents[ref.agent].link is Link.UP:
        deliver_kill(draft, ref)
    elif not task.kill_owed:
        draft.put_task(ref, replace(task, kill_owed=True))


def deliver_kill(draft: Draft, ref: Ref) -> None:
    task = draft.agents[ref.agent].tasks[ref]
    if task.life is Life.STAGED:
        draft.cues.append(Signalled(ref, 0.0))
        reason = "REASON_TASK_KILLED_DURING_LAUNCH"
        abort(draft, ref, TaskState.KILLED, reason, "Killed before delivery to the executor")
    elif task.life is Life.RUNNING:
        draft.cues.append(Signalled(ref, task.info.process.kill_grace_s))
        draft.put_task(ref, replace(task, life=Life.DYING))
        if "TASK_KILLING_STATE" in task.owner.capabilities:
            _announce(draft, ref, TaskState.KILLING)


def acknowledge(draft: Draft, framework: Framework, call: Acknowledge) -> None:
    ref = Ref(call.agent, framework.id, call.task_id)
    task = draft.task(ref)
    if not (task and task.updates and task.updates[0].uuid == call.uuid):
        return
    if draft.agents[ref.agent].link is not Link.UP:
        return
    draft.put_task(ref, replace(task, updates=task.updates[1:]))
    if len(task.updates) > 1:
        forward(draft, ref)
    elif task.life is Life.ENDED:
        strike(draft, ref)
        discard(draft, ref)


def reconcile(
    draft: Draft, framework: Framework, asked: tuple[tuple[str, str | None], ...]
) -> None:
    for task_id, agent_id in asked or sorted(framework.tasks.items()):
        if found := _on_the_books(draft, framework, task_id):
            message = "Reconciliation: Latest task state"
            draft.send(framework.id, repeated(found[1].told, RECONCILIATION, message))
            continue
        agent = draft.agents.get(agent_id) if agent_id is not None else None
        link = agent.link if agent else None
        if not asked or link is Link.RECOVERED or (agent_id is None and draft.base.returning):
            continue
        state, message = _UNKNOWN_TASK[link]
        state = as_understood(framework.info, state)
        status = verdict(task_id, agent_id, state, RECONCILIATION, f"Reconciliation: {message}")
        draft.send(framework.id, status)


def verdict(task_id: str, agent: str | None, state: TaskState, reason: str, message: str) -> Status:
    """An update of the master's own making, which is sent once and never acknowledged."""
    return Status(task_id, state, agent, source=MASTER, reason=reason, message=message)


def repeated(status: Status, reason: str, message: str) -> Status:
    return replace(status, uuid=None, source=MASTER, reason=reason, message=message)


def as_understood(owner: FrameworkInfo, state: TaskState) -> TaskState:
    return state if "PARTITION_AWARE" in owner.capabilities else TaskState.LOST


def abort(draft: Draft, ref: Ref, state: TaskState, reason: str, message: str) -> None:
    """The agent ends a task that has no executor to speak for it."""
    status = Status(ref.id, state, ref.agent, source=AGENT, reason=reason, message=message)
    queue_update(draft, ref, status)


def queue_update(draft: Draft, ref: Ref, status: Status) -> None:
    task = draft.agents[ref.agent].tasks[ref]
    if task.disowned:
        discard(draft, ref)  # All that can happen to it is its end.
        return
    status = replace(status, uuid=derive_uuid(task.latest.uuid or "/".join(ref)))
    life = task.life if status.state in ACTIVE else Life.ENDED
    draft.put_task(ref, replace(task, life=life, latest=status, updates=(*task.updates, status)))
    if not task.updates:
        forward(draft, ref)


def forward(draft: Draft, ref: Ref) -> None:
    """Send the oldest unacknowledged update. It also tells the master the newest state."""
    agent = draft.agents[ref.agent]
    task = agent.tasks[ref]
    if not task.updates or agent.link is not Link.UP:
        return
    first, state = task.updates[0], task.latest.state
    if task.booked in ACTIVE and state not in ACTIVE:
        draft.edit_agent(ref.agent, idle=plus(agent.idle, task.info.resources))
    if task.told is not first or task.booked is not state:
        draft.put_task(ref, replace(task, told=first, booked=state))
    draft.send(ref.framework, first)
    draft.cues.append(Forwarded(ref))


def strike(draft: Draft, ref: Ref) -> None:
    """The master forgets a task and frees its resources, whether or not it has ended."""
    agent = draft.agents[ref.agent]
    task = agent.tasks[ref]
    if task.booked in ACTIVE and agent.registered:
        draft.edit_agent(ref.agent, idle=plus(agent.idle, task.info.resources))
    framework = draft.frameworks.get(ref.framework)
    if framework and framework.tasks.get(ref.id) == ref.agent:
        draft.edit_framework(framework.id, tasks=framework.tasks.delete(ref.id))
    draft.put_task(ref, replace(task, booked=None, kill_owed=False))


def disown(draft: Draft, ref: Ref) -> None:
    """The agent shuts down a task that the master has struck off."""
    task = draft.agents[ref.agent].tasks[ref]
    if task.life is Life.RUNNING or task.life is Life.STAGED:
        draft.cues.append(Signalled(ref, task.info.process.kill_grace_s))
    if task.alive:
        draft.put_task(ref, replace(task, life=Life.DYING, disowned=True, updates=()))
    else:
        discard(draft, ref)


def discard(draft: Draft, ref: Ref) -> None:
    draft.edit_agent(ref.agent, tasks=draft.agents[ref.agent].tasks.delete(ref))


@remembered
def derive_uuid(seed: str) -> str:
    """Each update's uuid follows from the one before, so that equal histories meet."""
    digest = blake2b(seed.encode(), digest_size=16).digest()
    return b64encode(UUID(bytes=digest, version=4).bytes).decode()


def _announce(
    draft: Draft, ref: Ref, state: TaskState, message: str = "", healthy: bool | None = None
) -> None:
    check = NO_RESULT if draft.agents[ref.agent].tasks[ref].info.process.readiness else None
    status = Status(ref.id, state, ref.agent, None, healthy, check, EXECUTOR, None, message)
    queue_update(draft, ref, status)


def _on_the_books(draft: Draft, framework: Framework, task_id: str) -> tuple[Ref, Task] | None:
    agent_id = framework.tasks.get(task_id)
    if agent_id is None or not draft.agents[agent_id].registered:
        return None
    ref = Ref(agent_id, framework.id, task_id)
    return ref, draft.agents[agent_id].tasks[ref]
