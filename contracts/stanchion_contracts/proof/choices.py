"""What can happen next in the ordinary course of things."""

from collections.abc import Iterator

from stanchion.scheduler.effects import Cause
from stanchion_contracts import master
from stanchion_contracts.master import Link
from stanchion_contracts.proof import environment, loop
from stanchion_contracts.proof.environment import happen
from stanchion_contracts.proof.play import Move, move
from stanchion_contracts.proof.world import World

HEAR, TICK, LEARN = move(loop.hear), move(loop.tick), move(loop.learn)
SEND, LOOK_UP = move(loop.send), move(loop.look_up)
ELECT, RECOVER = move(loop.elect), move(loop.recover)

BRIEF_S = 1.0
"""A scheduler with no subscription may sit out a backoff this short while the cluster is busy."""


def due(world: World) -> Iterator[Move]:
    """What must happen before the clock moves. The first is what happens when nothing is amiss."""
    yield from by_schedulers(world)
    if not about_to_hear(world):
        yield from by_cluster(world)


def about_to_hear(world: World) -> bool:
    """Mesos cannot see a report being heard, so its own moves may as well come afterwards."""
    leader = world.leader
    return bool(leader and leader.inbox and not leader.outbox)


def by_schedulers(world: World) -> Iterator[Move]:
    leader = world.leader
    if leader is None:
        if world.refusing is None:
            yield ELECT
        elif world.refusing is Cause.NEEDS_RECOVERY and not world.cluster.returning:
            yield RECOVER
        return
    if leader.outbox:
        yield SEND
    else:
        yield from inputs(world)
    if leader.requests:
        yield LOOK_UP


def inputs(world: World) -> Iterator[Move]:
    """The events that wait for the leader."""
    if leader := world.leader:
        if leader.inbox:
            yield HEAR
        if (alarm := leader.state.alarms.earliest) is not None and alarm <= world.now:
            yield TICK
        if leader.answers:
            yield LEARN


def by_cluster(world: World) -> Iterator[Move]:
    yield from by_master(world)
    yield from by_agents(world)


def by_master(world: World) -> Iterator[Move]:
    for position in range(len(world.stragglers)):
        yield move(loop.straggle, position)
    cluster, agents = world.cluster, world.agents()
    for _, framework in sorted(cluster.frameworks.items()):
        if framework.stream is None:
            continue
        if not world.leader or framework.stream != world.leader.stream:
            words = "Mesos notices that a stream has closed"
            yield move(happen, words, master.disconnect, framework.stream)
        elif idle := tuple(a.id for a in agents if _can_offer(cluster, a, framework)):
            yield move(environment.offer, framework.id, idle)
            for agent_id in idle if len(idle) > 1 else ():
                yield move(environment.offer, framework.id, (agent_id,))


def by_agents(world: World) -> Iterator[Move]:
    """These do no harm when they are played late, in a world where they no longer apply."""
    agents = world.agents()
    for agent in agents:
        for ref in sorted(ref for ref, task in agent.tasks.items() if environment.next_for(task)):
            yield move(environment.progress, ref)
    for agent in agents:
        if agent.link is Link.RECOVERED and not agent.retired:
            yield _returning(agent)
        elif agent.link in (Link.SILENT, Link.RECOVERED):
            yield move(happen, "Mesos gives up on agent {}", master.partition_agent, agent.id)


def possible(world: World) -> Iterator[Move]:
    """What may happen at no fault's cost, but need never: convergence may not rely on it."""
    if about_to_hear(world):
        return
    for agent in world.agents():
        away = agent.link in (Link.SILENT, Link.UNREACHABLE)
        if not agent.retired and (away or (agent.link is Link.GONE and _has_life(agent))):
            yield _returning(agent)
    if world.refusing is Cause.STOPPED and not (
        world.cluster.returning or world.history.uninstalling
    ):
        yield RECOVER
    leader = world.leader
    if leader and leader.outbox:
        yield from inputs(world)  # The loop steps through several events before it sends.
    if leader and not leader.stream and next(by_schedulers(world), None) is None:
        seconds = environment.pause_s(world)
        if seconds <= BRIEF_S and next(by_cluster(world), None):
            yield move(environment.wait, seconds)


def waiting(world: World) -> Move:
    return move(environment.wait, environment.pause_s(world))


def _can_offer(cluster: master.Cluster, agent: master.Agent, to: master.state.Framework) -> bool:
    if to.suppressed and not agent.maintenance:
        return False
    return bool(master.allocate(cluster, agent.id, to.id).sent)


def _has_life(agent: master.Agent) -> bool:
    return any(task.alive and not task.disowned for task in agent.tasks.values())


def _returning(agent: master.Agent) -> Move:
    return move(happen, "agent {} returns", master.return_agent, agent.id)
