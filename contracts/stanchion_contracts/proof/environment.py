"""The moves of everything but the schedulers: Mesos, its agents and tasks, queues and the clock."""

from collections.abc import Callable

from immutables import Map
from msgspec.structs import replace

from stanchion.values.calls import Accept, AnswerInverseOffers, Decline
from stanchion.values.reports import InverseOffers, Offers, Rescinded
from stanchion_contracts import master
from stanchion_contracts.master import Life, Link, Ref, Step
from stanchion_contracts.proof import history, loop
from stanchion_contracts.proof.happenings import Started
from stanchion_contracts.proof.play import Play
from stanchion_contracts.proof.queues import Channel
from stanchion_contracts.proof.world import FRAMEWORK, World, is_bad, name_of

HOUSEKEEPING_S = 30.0
"""At each multiple of this, Mesos's filters run out and its agents repeat their updates."""


def happen(play: Play, words: str, transition: Callable[..., Step], *arguments: object) -> None:
    play.tell(words, *arguments)
    play.take(transition(play.world.cluster, *arguments))


def offer(play: Play, framework_id: str, agents: tuple[str, ...]) -> None:
    """One round of allocation. As from the real master, its offers come in one event."""
    play.tell("Mesos offers {}", ", ".join(agents))
    in_use, waiting = _offers_under_way(play.world), play.world.leader and play.leader.inbox
    for agent in agents:
        play.take(master.allocate(play.world.cluster, agent, framework_id, in_use))
    if len(agents) > 1 and waiting is not None:
        new = play.leader.inbox[len(waiting) :]
        offers = tuple(each for event in new if isinstance(event, Offers) for each in event.offers)
        others = tuple(event for event in new if not isinstance(event, Offers))
        play.update_leader(inbox=waiting + ((Offers(offers),) if offers else ()) + others)


def next_for(task: master.Task) -> Callable[[master.Cluster, Ref], Step] | None:
    """A task that Mesos has struck off takes all of its kill grace, which is the worst case."""
    transition = master.next_for_task(task)
    stuck = task.disowned or (transition is master.report_health and is_bad(task))
    return None if stuck else transition


def progress(play: Play, ref: Ref) -> None:
    world = play.world
    task = world.cluster.task(ref)
    transition = task and next_for(task)
    if not (task and transition):
        return
    if task.life is Life.STAGED:
        play.tell("{} starts", ref)
        play.judge(Started(world, ref))
        if task.volumes:
            key, data = name_of(ref.id).key, world.history.data
            written = data.get(key, frozenset()).union(task.volumes)
            play.update(history=replace(world.history, data=data.set(key, written)))
    else:
        play.tell("{} ends" if task.life is Life.DYING else "{} passes its check", ref)
    play.take(transition(world.cluster, ref))


def bar_agent(play: Play, agent: str) -> None:
    """An operator who marks an agent gone answers for whatever still runs there."""
    tasks = [ref.id for ref in play.world.cluster.agents[agent].tasks]
    play.update(history=history.mark(play.world.history, tasks, forsaken=True))
    happen(play, "an operator marks agent {} gone", master.mark_agent_gone, agent)


def tear_down(play: Play, framework_id: str) -> None:
    past = history.after_removal(play.world, framework_id)
    play.update(history=replace(past, torn_down=True))
    happen(play, "an operator tears {} down", master.tear_down, framework_id)


def outlast_failover_timeout(play: Play, framework_id: str, crashed: bool) -> None:
    if crashed:
        loop.crash(play)
    else:
        loop.cut(play, False)
        loop.hear(play)
    if stream := play.world.cluster.frameworks[framework_id].stream:
        play.take(master.disconnect(play.world.cluster, stream))
    wait(play, FRAMEWORK.failover_timeout_s)
    play.update(history=history.after_removal(play.world, framework_id))
    happen(play, "Mesos removes {}", master.time_out_framework, framework_id)


def change_queue(play: Play, words: str, service: str, channel: Channel) -> None:
    play.tell(words, service)
    play.update(channels=play.world.channels.set(service, channel))


def pause_s(world: World) -> float:
    """How long it is until a timer of the scheduler's or of Mesos's has something to do."""
    times = list(_deadlines(world).values())
    alarm = world.leader and world.leader.state.alarms.earliest
    if alarm is not None and alarm > world.now:
        times.append(alarm)
    listening = any(
        each.stream and not each.suppressed for each in world.cluster.frameworks.values()
    )
    if not times or any(
        (listening and agent.filters) or _unacknowledged(agent)
        for agent in world.cluster.agents.values()
    ):
        times.append((world.now // HOUSEKEEPING_S + 1) * HOUSEKEEPING_S)
    return min(times) - world.now


def wait(play: Play, seconds: float) -> None:
    world, now = play.world, play.world.now + seconds
    play.tell("{:g} s pass", seconds)
    deadlines = _deadlines(world)
    play.update(now=now, deadlines=Map({ref: at for ref, at in deadlines.items() if at > now}))
    for ref in sorted(ref for ref, at in deadlines.items() if at <= now):
        happen(play, "{} has used up its kill grace", master.end_task, ref)
    if now // HOUSEKEEPING_S > world.now // HOUSEKEEPING_S:
        for agent in world.agents():
            if agent.filters:
                play.take(master.expire_filters(play.world.cluster, agent.id))
            for ref in _unacknowledged(agent):
                play.take(master.resend_update(play.world.cluster, ref))


def _unacknowledged(agent: master.Agent) -> list[Ref]:
    if agent.link is not Link.UP:
        return []
    return sorted(ref for ref, task in agent.tasks.items() if task.updates)


def _deadlines(world: World) -> dict[Ref, float]:
    """A task with no deadline yet was struck off since the clock last moved."""
    return {
        ref: world.deadlines.get(ref, world.now + task.info.process.kill_grace_s)
        for agent in world.cluster.agents.values()
        for ref, task in agent.tasks.items()
        if task.disowned
    }


def _offers_under_way(world: World) -> set[str]:
    messages: list[object] = [call for late in world.stragglers for call in late.calls]
    if world.leader:
        messages += world.leader.inbox + world.leader.outbox
    ids: set[str] = set()
    for message in messages:
        if isinstance(message, Offers | InverseOffers):
            ids.update(each.id for each in message.offers)
        elif isinstance(message, Accept | Decline | AnswerInverseOffers):
            ids.update(message.offer_ids)
        elif isinstance(message, Rescinded):
            ids.add(message.offer_id)
    return ids
