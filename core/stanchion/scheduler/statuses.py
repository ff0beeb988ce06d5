"""What a status update does to the scheduler. None is ignored."""

from msgspec.structs import replace

from stanchion.reconciliation.pursuit import Pursuit, Stray, judge_stray
from stanchion.reconciliation.tasks import OUT_OF_REACH, Phase, Task, new_task, observe
from stanchion.scheduler import ledger, lifecycle, orders
from stanchion.scheduler.records import Instance
from stanchion.scheduler.turn import Turn, put
from stanchion.values.calls import Acknowledge
from stanchion.values.names import TaskName, parse_task_id
from stanchion.values.offers import Site
from stanchion.values.process import Process
from stanchion.values.reports import Status
from stanchion.volumes.claims import witness


def on_status(turn: Turn, status: Status) -> None:
    name = parse_task_id(status.task_id)
    instance = turn.state.instances.get(name.key) if name else None
    task = instance and next((each for each in instance.tasks if each.id == status.task_id), None)
    if name and instance and task:
        ledger.mark_answered(turn, task.id)
        _record(turn, instance, task, name, status)
    else:
        on_stray(turn, status)
    if status.uuid and status.agent:
        turn.calls.append(Acknowledge(status.task_id, status.agent, status.uuid))


def _record(turn: Turn, instance: Instance, task: Task, name: TaskName, status: Status) -> None:
    seen = observe(task, status, turn.now)
    ended = seen.phase is Phase.ENDED
    if instance.claim and instance.claim.id == name.claim:
        instance = replace(instance, claim=witness(instance.claim, status, ended=ended))
        if seen.phase in (Phase.STARTING, Phase.RUNNING):
            instance = replace(instance, fence_s=0.0)
    record = turn.state.services.get(instance.service)
    if ended and record and not task.doomed and task is instance.task:
        instance = lifecycle.failed(instance, record.definition.backoff, _words(status), turn.now)
        text = f"{instance.last_failure}; starting again in {instance.retry_at - turn.now:.3g} s"
        turn.note("failure", instance.label, text, warning=True)
    elif seen != task:
        _note_change(turn, instance, task, seen, status)
    ledger.save(turn, lifecycle.with_task(instance, task.id, None if ended else seen))


def _words(status: Status) -> str:
    what = f"{status.state} while unhealthy" if status.healthy is False else status.state
    return f"{what}: {status.message}" if status.message else what


def _note_change(turn: Turn, instance: Instance, task: Task, seen: Task, status: Status) -> None:
    host = task.site.hostname
    if seen.phase is Phase.ENDED:
        turn.note("stop", instance.label, f"its task on {host} has ended")
    elif seen.phase is Phase.UNREACHABLE:
        turn.note("unreachable", instance.label, f"on {host}, {_words(status)}", warning=True)
    elif seen.serving and not task.serving:
        ports = "".join(f":{port}" for port in seen.ports[:1])
        back = "back and " if task.phase in OUT_OF_REACH else ""
        turn.note("ready", instance.label, f"{back}ready on {host}{ports}")
    elif task.serving and seen.phase is Phase.RUNNING:
        turn.note("unhealthy", instance.label, f"failing its check on {host}", warning=True)


def on_stray(turn: Turn, status: Status) -> None:
    state, name = turn.state, parse_task_id(status.task_id)
    instance = state.instance(name.key if name else ("", 0))
    verdict = judge_stray(
        status,
        service_known=instance.service in state.services,
        wanted=state.wants(instance.key),
        vacant=instance.task is None and status.task_id not in state.chases,
        claims_its_volumes=(name and name.claim) == (instance.claim and instance.claim.id),
    )
    if verdict is Stray.REPORT and status.task_id not in state.unowned:
        text = "its service has no record, so it is left running"
        turn.note("unowned", status.task_id, text, warning=True)
    if verdict is Stray.KILL and status.task_id not in state.chases:
        text = f"killing the unrecorded task {status.task_id}, which it has no use for"
        turn.note("stray", instance.label, text, warning=True)

    unowned = replace(status, uuid=None) if verdict is Stray.REPORT else None
    turn.update(unowned=put(state.unowned, status.task_id, unowned))
    ledger.pursue(
        turn, status.task_id, status.agent, Pursuit.KILL if verdict is Stray.KILL else None
    )
    if name and name.claim and name.claim in state.orders:
        orders.survey_within(turn, orders.SURVEY_SOON_S)  # Its agent may have come back.
    if verdict is Stray.ADOPT and name:
        _adopt(turn, instance, name, status)


def _adopt(turn: Turn, instance: Instance, name: TaskName, status: Status) -> None:
    current = turn.state.services[instance.service].current
    process = current.definition.process if name.version == current.version else Process()
    agent = status.agent or ""
    sighting = turn.state.agents.get(agent)
    site = sighting.pool.site if sighting else Site(agent, agent)
    ports = instance.claim.ports if instance.claim else ()
    task = new_task(status.task_id, site, name.version, process, ports, turn.now)
    turn.note("adopt", instance.label, f"adopted the live task {task.id}", warning=True)
    if status.uuid:
        # An agent's update may be an old one, resent after the task has ended.
        ledger.mark_unanswered(turn, task.id)
    adopter = replace(lifecycle.on_version(instance, name.version), task=task)
    _record(turn, adopter, task, name, status)
