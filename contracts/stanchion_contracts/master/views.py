"""What can be read from a state, and what would happen next if nothing went wrong."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from stanchion.values.reports import TaskState
from stanchion.values.resources import Resources
from stanchion.values.survey import Survey, SurveyedAgent, SurveyedFramework, SurveyedTask
from stanchion_contracts.master import tasks
from stanchion_contracts.master.amounts import plus
from stanchion_contracts.master.offers import allocate
from stanchion_contracts.master.state import ACTIVE, Agent, Cluster, Life, Ref, Task
from stanchion_contracts.master.steps import Step


def survey(state: Cluster) -> Survey:
    """The master's books, as its operator API shows them."""
    return Survey(
        frameworks=tuple(
            SurveyedFramework(each.id, each.info.name, each.info.roles, each.info.principal)
            for _, each in sorted(state.frameworks.items())
        ),
        tasks=tuple(
            SurveyedTask(ref.framework, replace(task.told, state=task.booked), task.info.resources)
            for ref, task in state.tasks()
            if task.booked in ACTIVE or task.booked is TaskState.UNREACHABLE
        ),
        agents=tuple(
            SurveyedAgent(agent.site, agent.total, _unused(agent), agent.maintenance)
            for _, agent in sorted(state.agents.items())
            if agent.registered
        ),
        returning_agents=state.returning,
    )


def next_for_task(task: Task) -> Callable[[Cluster, Ref], Step] | None:
    """The transition that a well-behaved task takes next, if it has not come to rest."""
    process = task.info.process
    if task.life is Life.STAGED:
        return tasks.start_task
    if task.life is Life.DYING:
        return tasks.end_task
    if task.life is Life.RUNNING and process.health and not task.latest.healthy:
        return tasks.report_health
    if task.life is Life.RUNNING and task.latest.check == tasks.NO_RESULT:
        return tasks.report_readiness
    return None


def settle(state: Cluster) -> Step:
    """Let every task come to rest, and then allocate. No filter expires and no agent returns."""
    steps = list(_settling(state))
    return Step(
        steps[-1].state if steps else state,
        tuple(entry for step in steps for entry in step.sent),
        tuple(cue for step in steps for cue in step.cues),
    )


def _settling(state: Cluster) -> Iterator[Step]:
    for ref, _ in state.tasks():
        while (task := state.task(ref)) and (move := next_for_task(task)):
            yield (step := move(state, ref))
            state = step.state
    for agent_id in sorted(state.agents):
        yield (step := allocate(state, agent_id))
        state = step.state


def _unused(agent: Agent) -> Resources:
    return plus(agent.idle, tuple(each for lease in agent.leases for each in lease.resources))
