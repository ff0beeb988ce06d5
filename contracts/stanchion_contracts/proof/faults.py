"""What can go wrong, and what an operator or a queue can do."""

from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum

from msgspec.structs import replace

from stanchion.scheduler.effects import Look
from stanchion.scheduler.events import Command, DestroyVolumes, Replace, Uninstall
from stanchion.scheduler.records import Instance
from stanchion.values.calls import Accept, Acknowledge, Kill, Reconcile
from stanchion.values.offers import Window
from stanchion_contracts import master
from stanchion_contracts.master import Life, Link
from stanchion_contracts.proof import choices, environment, loop
from stanchion_contracts.proof.environment import change_queue, happen
from stanchion_contracts.proof.play import Move, move
from stanchion_contracts.proof.world import World

STALL_S = 400.0
"""Longer than a task may stage, or a stateless one stay out of reach."""

_LOSABLE = Accept | Acknowledge | Kill | Reconcile
"""Mesos may take these and never act on them. The master does the rest itself, at once."""


class Fault(StrEnum):
    CRASH = "crash"
    """Between two moves, or between two writes of one."""
    DEPOSED = "deposed leader"
    LOST = "lost messages"
    LATE = "late messages"
    STORE = "lost store"
    TIMEOUT = "framework timeout"
    REPEATED = "repeated update"
    RESCINDED = "rescinded offer"
    CREATE = "failed CREATE"
    TASK = "failed task"
    PARTITION = "partition"
    REBOOT = "reboot"
    NEW_ID = "new agent ID"
    GONE = "agent marked gone"
    FAILOVER = "master failover"
    TEARDOWN = "teardown"
    MAINTENANCE = "maintenance"
    QUEUE = "queue change"


AT_SCHEDULER = frozenset(
    {Fault.CRASH, Fault.DEPOSED, Fault.LOST, Fault.LATE, Fault.STORE, Fault.TIMEOUT}
)


def faults(world: World, fault: Fault) -> Iterator[Move]:
    return _MOVES[fault](world)


def order(world: World, command: Command) -> Move | None:
    """An operator's order, naming the volumes that the store would show the operator."""
    if not world.leader or world.leader.outbox:
        return None
    match command:
        case Replace(service, index):
            command = replace(command, volumes=_volumes([world.instance((service, index))]))
        case Uninstall():
            command = replace(command, volumes=_volumes(world.instances()))
        case DestroyVolumes():
            spare = _volumes([each for each in world.instances() if not world.wants(each.key)])
            orphans = (volume for group in world.leader.state.orphans.values() for volume in group)
            command = DestroyVolumes((*spare, *sorted(orphans)))
            if not command.volumes:
                return None
    return move(loop.command, command)


def _volumes(instances: list[Instance]) -> tuple[str, ...]:
    return tuple(volume.id for each in instances if each.claim for volume in each.claim.volumes)


def _crash(world: World) -> Iterator[Move]:
    if world.leader:
        yield move(loop.crash)
    elif world.identity:
        yield move(loop.start_with_another_role)


def _deposed(world: World) -> Iterator[Move]:
    if world.leader:
        yield move(loop.depose)


def _lost(world: World) -> Iterator[Move]:
    if (leader := world.leader) and (leader.stream or leader.outbox):
        yield move(loop.cut, False)
    if leader and leader.outbox and isinstance(leader.outbox[0], _LOSABLE):
        yield move(loop.lose_call)
    if leader and leader.requests and isinstance(leader.requests[0], Look):
        yield move(loop.fail_survey)


def _late(world: World) -> Iterator[Move]:
    if not (leader := world.leader):
        return
    if leader.outbox:
        yield move(loop.cut, True)
    else:
        yield choices.waiting(world)
        yield move(environment.wait, STALL_S)


def _store(world: World) -> Iterator[Move]:
    if world.store:
        yield move(loop.lose_store)
    if world.leader and world.framework_id:
        yield move(loop.damage_framework_id)


def _timeout(world: World) -> Iterator[Move]:
    framework = world.cluster.frameworks.get(world.framework_id or "")
    if world.leader and framework and not framework.recovered:
        for crashed in True, False:
            yield move(environment.outlast_failover_timeout, framework.id, crashed)


def _repeated(world: World) -> Iterator[Move]:
    for ref, task in world.cluster.tasks():
        if task.updates and world.is_up(ref.agent):
            yield move(happen, "the update of {} is repeated", master.resend_update, ref)


def _rescinded(world: World) -> Iterator[Move]:
    for agent in world.agents():
        for lease in agent.leases:
            yield move(happen, "Mesos rescinds offer {}", master.rescind_offer, lease.id)


def _create(world: World) -> Iterator[Move]:
    for agent in world.agents():
        if agent.leases and not agent.refuses_create:
            words = "the next CREATE on {} is to fail"
            yield move(happen, words, master.fail_next_create, agent.id)


def _task(world: World) -> Iterator[Move]:
    for ref, task in world.cluster.tasks():
        if task.life in (Life.STAGED, Life.RUNNING):
            yield move(happen, "{} fails", master.end_task, ref)
        if task.life is Life.RUNNING and task.latest.healthy:
            yield move(happen, "{} fails a health check", master.report_health, ref, False)


def _partition(world: World) -> Iterator[Move]:
    for agent in world.agents():
        if agent.link is Link.UP:
            yield move(happen, "agent {} is cut off", master.silence_agent, agent.id)
        elif agent.link is Link.RECOVERED:
            yield move(happen, "agent {} fails to return", master.partition_agent, agent.id)


def _reboot(world: World) -> Iterator[Move]:
    for agent in world.agents():
        if agent.tasks:
            yield move(happen, "agent {} reboots", master.reboot_agent, agent.id)


def _new_id(world: World) -> Iterator[Move]:
    for agent in world.agents():
        if not agent.retired and agent.link is not Link.GONE:
            first, _, restarts = agent.id.partition("+")
            new_id = f"{first}+{int(restarts or 0) + 1}"
            yield move(happen, "agent {} comes back as {}", master.restart_agent, agent.id, new_id)


def _gone(world: World) -> Iterator[Move]:
    for agent in world.agents():
        if agent.link is not Link.GONE and agent.tasks:
            yield move(environment.bar_agent, agent.id)


def _failover(world: World) -> Iterator[Move]:
    # A new master forgets a removal. It would give the framework back, without the tasks that are
    # still dying, to a scheduler that has not heard of it and has no means to tell.
    dying = {ref.framework for ref, task in world.cluster.tasks() if task.disowned}
    if world.framework_id not in dying & world.history.removed:
        yield move(happen, "the master fails over", master.fail_over)


def _teardown(world: World) -> Iterator[Move]:
    if world.framework_id and world.framework_id in world.cluster.frameworks:
        yield move(environment.tear_down, world.framework_id)


def _maintenance(world: World) -> Iterator[Move]:
    window = Window(world.now + 600, world.now + 1200)
    for agent in world.agents():
        if agent.link is Link.UP and not agent.maintenance:
            words = "maintenance is planned for agent {}"
            yield move(happen, words, master.schedule_maintenance, agent.id, window)


def _queue(world: World) -> Iterator[Move]:
    for service, now in sorted(world.channels.items()):
        taken = replace(now, delivered=now.published, unacknowledged=now.backlog, subscribed=True)
        changes = {
            "15 messages are published for {}": replace(now, published=now.published + 15),
            "the messages for {} are delivered, and not acknowledged": taken,
            "the messages for {} are all acknowledged": replace(taken, unacknowledged=0),
            "the monitor of {} goes down": replace(now, monitored=False),
            "the monitor of {} is back": replace(now, monitored=True),
        }
        for words, channel in changes.items():
            if channel != now:
                yield move(change_queue, words, service, channel)


_MOVES: Mapping[Fault, Callable[[World], Iterator[Move]]] = {
    Fault.CRASH: _crash,
    Fault.DEPOSED: _deposed,
    Fault.LOST: _lost,
    Fault.LATE: _late,
    Fault.STORE: _store,
    Fault.TIMEOUT: _timeout,
    Fault.REPEATED: _repeated,
    Fault.RESCINDED: _rescinded,
    Fault.CREATE: _create,
    Fault.TASK: _task,
    Fault.PARTITION: _partition,
    Fault.REBOOT: _reboot,
    Fault.NEW_ID: _new_id,
    Fault.GONE: _gone,
    Fault.FAILOVER: _failover,
    Fault.TEARDOWN: _teardown,
    Fault.MAINTENANCE: _maintenance,
    Fault.QUEUE: _queue,
}
