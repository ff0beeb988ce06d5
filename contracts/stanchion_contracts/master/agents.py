"""Agents joining, being cut off, returning and restarting; and the master failing over."""

from immutables import Map
from msgspec.structs import replace

from stanchion.values.offers import Site
from stanchion.values.reports import AgentLost, Disconnected, TaskState
from stanchion.values.resources import Resources, total
from stanchion_contracts.master import tasks
from stanchion_contracts.master.amounts import plus, without
from stanchion_contracts.master.offers import withdraw
from stanchion_contracts.master.state import ACTIVE, Agent, Framework, Life, Link, Ref
from stanchion_contracts.master.steps import Draft, Signalled, transition

_REMOVED = "REASON_AGENT_REMOVED"


@transition
def add_agent(draft: Draft, site: Site, resources: Resources) -> None:
    """An agent registers. Its resources may already hold reservations and volumes."""
    if site.agent not in draft.agents:
        held = plus(resources)
        site = replace(site, has_gpus=total(held, "gpus") > 0)
        draft.agents = draft.agents.set(site.agent, Agent(site, held, held, held))


@transition
def silence_agent(draft: Draft, agent_id: str) -> None:
    """An agent is cut off, and the master has yet to notice. What it sends there is lost."""
    if _link(draft, agent_id) is Link.UP:
        draft.edit_agent(agent_id, link=Link.SILENT)


@transition
def partition_agent(draft: Draft, agent_id: str) -> None:
    """The master gives up on an agent, whose tasks run on. A recovered one's get no update."""
    if _link(draft, agent_id) not in (Link.UP, Link.SILENT, Link.RECOVERED):
        return
    _tell_owners(draft, agent_id, TaskState.UNREACHABLE, _REMOVED, "health check timed out")
    for ref, task in draft.agents[agent_id].tasks.items():
        if task.booked:
            draft.put_task(ref, replace(task, booked=TaskState.UNREACHABLE, kill_owed=False))
    _deregister(draft, agent_id, Link.UNREACHABLE)


@transition
def return_agent(draft: Draft, agent_id: str) -> None:
    """An agent gets through to the master again. One that was marked gone is shut down."""
    agent = draft.agents.get(agent_id)
    if agent is None or agent.retired or agent.link is Link.UP:
        return
    if agent.link is Link.GONE:
        _shut_down(draft, agent_id)
    else:
        _reregister(draft, agent)


@transition
def reboot_agent(draft: Draft, agent_id: str) -> None:
    """A host reboots: its tasks die, and its ID and volumes stay. One that is away stays away."""
    if agent_id in draft.agents:
        if draft.agents[agent_id].link is Link.UP:
            withdraw(draft, agent_id, lambda _: True, rescind=True)
        _cut_power(draft, agent_id)


@transition
def restart_agent(draft: Draft, agent_id: str, new_id: str | None = None) -> None:
    """An agent ends its tasks, and registers afresh with the same reservations and volumes.

    The master reports a registered agent's tasks as lost. It cannot tell that an agent which
    was away has come back under a new ID, so that old ID stays away for ever.
    """
    old = draft.agents.get(agent_id)
    if old is None or old.retired or new_id in draft.agents:
        return
    if old.registered:
        message = f"Agent {old.site.hostname} removed: the agent unregistered"
        _tell_owners(draft, agent_id, TaskState.LOST, _REMOVED, message)
        _strike_all(draft, agent_id)
        _deregister(draft, agent_id, Link.GONE)
        _cut_power(draft, agent_id)
        draft.agents = draft.agents.delete(agent_id)
    elif new_id is None:
        return
    else:
        _cut_power(draft, agent_id)
        draft.edit_agent(agent_id, retired=True, kept=(), written=frozenset())
    site = replace(old.site, agent=new_id or agent_id)
    fresh = Agent(site, old.kept, old.kept, old.kept, written=old.written)
    fresh = replace(fresh, offers_made=old.offers_made, maintenance=old.maintenance)
    draft.agents = draft.agents.set(fresh.id, fresh)


@transition
def mark_agent_gone(draft: Draft, agent_id: str) -> None:
    """An operator bars an agent. If it is cut off, its tasks run on until it returns."""
    link = _link(draft, agent_id)
    if link is None or link is Link.GONE:
        return
    reason = "REASON_AGENT_REMOVED_BY_OPERATOR"
    _tell_owners(draft, agent_id, TaskState.GONE_BY_OPERATOR, reason, "Agent has been marked gone")
    _strike_all(draft, agent_id)
    _deregister(draft, agent_id, Link.GONE)
    if link is Link.UP:
        _shut_down(draft, agent_id)


@transition
def fail_over(draft: Draft) -> None:
    """A new master leads. It knows no framework, and each agent awaits `return_agent`."""
    for framework_id in sorted(draft.frameworks):
        draft.send(framework_id, Disconnected("the master went away"))
    draft.frameworks = Map()
    draft.base = replace(draft.base, removed=())
    for agent_id, agent in draft.agents.items():
        _strike_all(draft, agent_id)
        _set_link(draft, agent_id, Link.RECOVERED if agent.registered else agent.link)
        draft.edit_agent(agent_id, idle=(), leases=(), filters=(), answers=Map())


def _link(draft: Draft, agent_id: str) -> Link | None:
    agent = draft.agents.get(agent_id)
    return agent.link if agent else None


def _set_link(draft: Draft, agent_id: str, link: Link) -> None:
    if change := (link is Link.RECOVERED) - (_link(draft, agent_id) is Link.RECOVERED):
        draft.base = replace(draft.base, returning=draft.base.returning + change)
    draft.edit_agent(agent_id, link=link)


def _tell_owners(draft: Draft, agent_id: str, state: TaskState, reason: str, message: str) -> None:
    for ref, task in sorted(draft.agents[agent_id].tasks.items()):
        if task.booked:
            told = tasks.as_understood(draft.frameworks[ref.framework].info, state)
            why = _REMOVED if told is TaskState.LOST else reason
            draft.send(ref.framework, tasks.verdict(ref.id, agent_id, told, why, message))


def _strike_all(draft: Draft, agent_id: str) -> None:
    for ref in draft.agents[agent_id].tasks:
        tasks.strike(draft, ref)


def _deregister(draft: Draft, agent_id: str, link: Link) -> None:
    withdraw(draft, agent_id, lambda _: True, rescind=True)
    if link is Link.UNREACHABLE or draft.agents[agent_id].registered:
        for framework_id in sorted(draft.frameworks):
            draft.send(framework_id, AgentLost(agent_id))
    _set_link(draft, agent_id, link)
    draft.edit_agent(agent_id, idle=(), filters=())


def _shut_down(draft: Draft, agent_id: str) -> None:
    for ref, task in sorted(draft.agents[agent_id].tasks.items()):
        if not task.disowned:
            tasks.disown(draft, ref)


def _cut_power(draft: Draft, agent_id: str) -> None:
    for ref, task in sorted(draft.agents[agent_id].tasks.items()):
        if task.alive or task.life is Life.STAGED:
            draft.cues.append(Signalled(ref, 0.0))
            message = "Abnormal executor termination: unknown container"
            tasks.abort(draft, ref, TaskState.FAILED, "REASON_EXECUTOR_TERMINATED", message)


def _reregister(draft: Draft, agent: Agent) -> None:
    """The agent's own account of its resources and tasks replaces the master's."""
    withdraw(draft, agent.id, lambda _: True, rescind=True)
    _strike_all(draft, agent.id)
    _set_link(draft, agent.id, Link.UP)
    draft.edit_agent(agent.id, total=agent.kept, idle=agent.kept)
    for ref, task in sorted(agent.tasks.items()):
        if task.disowned:
            continue
        missed = task.life is Life.UNDELIVERED
        if ref.framework in draft.base.removed or (
            missed and not (agent.link is Link.SILENT and task.booked)
        ):
            tasks.disown(draft, ref)
            continue
        if missed:
            state = tasks.as_understood(task.owner, TaskState.DROPPED)
            message = "Reconciliation: task unknown to the agent"
            tasks.abort(draft, ref, state, tasks.RECONCILIATION, message)
        _rebook(draft, ref, announce=agent.link is Link.UNREACHABLE)
        if not missed:
            tasks.forward(draft, ref)
        if task.kill_owed:
            tasks.deliver_kill(draft, ref)


def _rebook(draft: Draft, ref: Ref, *, announce: bool) -> None:
    agent = draft.agents[ref.agent]
    task = agent.tasks[ref]
    told = task.updates[0] if task.updates else task.latest
    draft.put_task(ref, replace(task, booked=task.latest.state, told=told))
    if task.latest.state in ACTIVE:
        draft.edit_agent(agent.id, idle=without(agent.idle, task.info.resources))
    owner = draft.frameworks.get(ref.framework) or Framework(
        ref.framework, task.owner, recovered=True
    )
    draft.put_framework(replace(owner, tasks=owner.tasks.set(ref.id, agent.id)))
    if announce:
        message = "Unreachable agent re-reregistered"
        draft.send(owner.id, tasks.repeated(told, "REASON_AGENT_REREGISTERED", message))
