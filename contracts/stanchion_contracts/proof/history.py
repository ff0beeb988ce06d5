"""Keeping the history, from what was said and done and never from what the core made of it."""

from collections.abc import Iterable

from immutables import Map
from msgspec.structs import replace

from stanchion.reconciliation.tasks import Phase
from stanchion.scheduler.events import (
    DestroyVolumes,
    Event,
    Polled,
    Replace,
    Restart,
    Uninstall,
)
from stanchion.scheduler.records import Instance
from stanchion.values.calls import Kill
from stanchion.values.reports import InverseOffers, Status, Subscribed, TaskState
from stanchion.values.services import version_of
from stanchion_contracts.master import Link
from stanchion_contracts.proof.happenings import Decided
from stanchion_contracts.proof.world import History, Past, World, name_of

_MISSING = (TaskState.LOST, TaskState.UNREACHABLE, TaskState.UNKNOWN)
_REFUSED = (TaskState.ERROR, TaskState.DROPPED)


def mark(history: History, task_ids: Iterable[str], **facts: object) -> History:
    tasks = history.tasks
    for task_id in task_ids:
        past = tasks.get(task_id) or Past()
        if (marked := replace(past, **facts)) != past:
            tasks = tasks.set(task_id, marked)
    return history if tasks is history.tasks else replace(history, tasks=tasks)


def after_hearing(world: World, event: Event | None) -> History:
    """What the scheduler now has the right to act on."""
    history = world.history
    match event:
        case None if world.last_subscribed_at is None:
            return replace(history, subscribed_at=None)
        case Status():
            return _after_status(world, event)
        case Subscribed():
            vouched = [task_id for task_id, past in history.tasks.items() if past.vouched]
            return replace(mark(history, vouched, vouched=False), subscribed_at=world.now)
        case InverseOffers(offers):
            agents = {offer.agent for offer in offers if offer.window.looms(world.now)}
            leaving = (t.id for i in world.instances() for t in i.tasks if t.site.agent in agents)
            return mark(history, leaving, retired=True)
        case Restart(service, None):
            return mark(history, _task_ids(world.instances(service)), retired=True)
        case Restart(service, int(index)):
            return mark(history, _task_ids([world.instance((service, index))]), dismissed=True)
        case Replace(service, index, volumes):
            return _give_up(history, [world.instance((service, index))], volumes)
        case DestroyVolumes(volumes):
            claims = ((i, i.claim.volumes) for i in world.instances() if i.claim)
            holders = [i for i, held in claims if any(each.id in volumes for each in held)]
            return _give_up(history, holders, volumes)
        case Uninstall(volumes):
            return replace(_give_up(history, world.instances(), volumes), uninstalling=True)
    return history


def after_deciding(decided: Decided) -> History:
    history, now = decided.after.history, decided.after.now
    for task in decided.launches:
        past = Past(now, checked=task.process.health is not None)
        history = replace(history, tasks=history.tasks.set(task.id, past))
    if killed := [call.task_id for call in decided.calls if isinstance(call, Kill)]:
        history = mark(history, killed, dismissed=True)
    if isinstance(decided.event, Polled) and decided.channel:
        service, quiet, polled = decided.event.service, history.quiet_since, history.polled_at
        if not decided.channel.monitored:
            if service in quiet:
                quiet = quiet.set(service, quiet[service] + now - polled[service])
        elif decided.channel.backlog or service not in quiet:
            quiet = quiet.set(service, now)
        history = replace(history, quiet_since=quiet, polled_at=polled.set(service, now))
    return history


def after_removal(world: World, framework_id: str) -> History:
    """Mesos cannot tell an agent that is away to end the framework's tasks."""
    away = (ref.id for ref, _ in world.cluster.tasks() if not world.is_up(ref.agent))
    history = mark(world.history, away, forsaken=True)
    return replace(history, removed=history.removed | {framework_id})


def after_surveying_for_a_lost_store(world: World) -> History:
    """What Mesos does not show, nobody can know of any more."""
    shown, hidden = set[str](), []
    for agent in world.agents():
        if agent.link is Link.RECOVERED or agent.registered:
            shown.update(each.volume.id for each in agent.total if each.volume)
        for ref, task in agent.tasks.items():
            if task.booked:
                shown.update(task.volumes)
            elif agent.link is not Link.RECOVERED:
                hidden.append(ref.id)
    data = Map((key, held & shown) for key, held in world.history.data.items() if held & shown)
    history = mark(world.history, hidden, forsaken=True)
    return replace(history, data=data, presumed=history.presumed | shown)


def after_losing_the_store(world: World) -> History:
    """Orders go with it, and so does all knowledge of spare tasks and of other definitions."""
    task_ids, versions = sorted(world.history.tasks), set(map(version_of, world.files))
    history = mark(world.history, (t for t in task_ids if not world.task(t)), forsaken=True)
    history = mark(
        history, (t for t in task_ids if name_of(t).version not in versions), checked=False
    )
    return replace(history, uninstalling=False)


def _after_status(world: World, status: Status) -> History:
    past = world.past(status.task_id)
    running = status.state is TaskState.RUNNING or _is_behind_a_survey(world, status)
    since = world.now if past.missing_since is None else past.missing_since
    # The definition of a task with no record is known only if it is the current one.
    checked = past.checked and bool(world.task(status.task_id) or world.is_current(status.task_id))
    healthy = status.healthy or (status.healthy is None and not checked)
    return mark(
        world.history,
        [status.task_id],
        refused=past.refused or status.state in _REFUSED,
        checked=checked,
        ran_at=world.now if running and past.ran_at is None else past.ran_at,
        vouched=running and healthy,
        missing_since=since if status.state in _MISSING else None,
    )


def _is_behind_a_survey(world: World, status: Status) -> bool:
    """A survey may have shown `recover` a running task whose earlier updates are still to come."""
    stored = world.task(status.task_id) if status.state is TaskState.STARTING else None
    return stored is not None and stored.phase is Phase.RUNNING


def _give_up(history: History, instances: list[Instance], volumes: tuple[str, ...]) -> History:
    history = mark(history, _task_ids(instances), dismissed=True, forsaken=True)
    return replace(history, condemned=history.condemned.union(volumes))


def _task_ids(instances: Iterable[Instance]) -> list[str]:
    return [task.id for instance in instances for task in instance.tasks]
