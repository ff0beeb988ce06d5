"""The master's operator API as a survey."""

from collections.abc import Callable

from msgspec.structs import replace

from stanchion.values.offers import Window
from stanchion.values.reports import TaskState
from stanchion.values.resources import Resources, subtract
from stanchion.values.survey import Survey, SurveyedAgent, SurveyedFramework, SurveyedTask
from stanchion_adapters.mesos import wire
from stanchion_adapters.mesos.events import site, status, window
from stanchion_adapters.mesos.resources import decode_resources
from stanchion_adapters.mesos.wire import Message, Text

# The master lists such a task until its last update is acknowledged.
_ENDED = frozenset(
    TaskState[name]
    for name in ("FINISHED", "FAILED", "KILLED", "ERROR", "DROPPED", "GONE", "GONE_BY_OPERATOR")
) | {TaskState.LOST}


class _Task(Message):
    task_id: Text
    framework_id: Text
    agent_id: Text
    state: str
    resources: tuple[wire.Resource, ...] = ()
    statuses: tuple[wire.TaskStatus, ...] = ()


class _Tasks(Message):
    pending_tasks: tuple[_Task, ...] = ()
    tasks: tuple[_Task, ...] = ()
    unreachable_tasks: tuple[_Task, ...] = ()


class _FrameworkInfo(Message):
    id: Text
    name: str
    role: str = "*"
    roles: tuple[str, ...] = ()
    principal: str | None = None


class _Framework(Message):
    framework_info: _FrameworkInfo


class _Frameworks(Message):
    frameworks: tuple[_Framework, ...] = ()


class _AgentInfo(Message):
    id: Text
    hostname: str
    attributes: tuple[wire.Attribute, ...] = ()
    domain: wire.Domain | None = None


class _Agent(Message):
    agent_info: _AgentInfo
    pid: str = ""
    total_resources: tuple[wire.Resource, ...] = ()
    allocated_resources: tuple[wire.Resource, ...] = ()


class _Agents(Message):
    agents: tuple[_Agent, ...] = ()
    recovered_agents: tuple[Message, ...] = ()


class _State(Message):
    get_tasks: _Tasks = _Tasks()
    get_frameworks: _Frameworks = _Frameworks()
    get_agents: _Agents = _Agents()


class _GetState(Message):
    get_state: _State


class _Machine(Message):
    hostname: str = ""
    ip: str = ""


class _Window(Message):
    unavailability: wire.Unavailability
    machine_ids: tuple[_Machine, ...] = ()


class _Schedule(Message):
    windows: tuple[_Window, ...] = ()


class _Maintenance(Message):
    schedule: _Schedule = _Schedule()


class _GetMaintenance(Message):
    get_maintenance_schedule: _Maintenance = _Maintenance()


class _Master(Message):
    master_info: wire.MasterInfo = wire.MasterInfo()


class _GetMaster(Message):
    get_master: _Master = _Master()


def take_survey(ask: Callable[[str], object]) -> Survey:
    """`ask` takes the type of an operator call, such as GET_STATE, and gives the answer's JSON."""
    state = wire.parse(ask("GET_STATE"), _GetState).get_state
    region = wire.parse(ask("GET_MASTER"), _GetMaster).get_master.master_info.region
    maintenance = wire.parse(ask("GET_MAINTENANCE_SCHEDULE"), _GetMaintenance)
    windows = {
        (machine.hostname.lower(), machine.ip): window(planned.unavailability)
        for planned in maintenance.get_maintenance_schedule.schedule.windows
        for machine in planned.machine_ids
    }
    listed = state.get_tasks
    live = (task for task in listed.pending_tasks + listed.tasks if task.state not in _ENDED)
    return Survey(
        tuple(_framework(each.framework_info) for each in state.get_frameworks.frameworks),
        tuple(map(_task, (*live, *listed.unreachable_tasks))),
        tuple(_agent(agent, region, windows) for agent in state.get_agents.agents),
        len(state.get_agents.recovered_agents),
    )


def _framework(info: _FrameworkInfo) -> SurveyedFramework:
    return SurveyedFramework(info.id.value, info.name, info.roles or (info.role,), info.principal)


def _task(task: _Task) -> SurveyedTask:
    # The state runs ahead of the statuses while one of them waits to be acknowledged.
    latest = wire.TaskStatus(task.task_id, task.state)
    if task.statuses and task.statuses[-1].state == task.state:
        latest = task.statuses[-1]
    latest = replace(latest, agent_id=task.agent_id, uuid=None)
    return SurveyedTask(task.framework_id.value, status(latest), decode_resources(task.resources))


def _agent(
    agent: _Agent, master_region: str | None, windows: dict[tuple[str, str], Window]
) -> SurveyedAgent:
    info, resources = agent.agent_info, agent.total_resources
    total = decode_resources(resources)
    ip = agent.pid.rpartition("@")[2].rpartition(":")[0]
    return SurveyedAgent(
        site(info.id.value, info.hostname, info.attributes, info.domain, resources, master_region),
        total,
        _free(total, decode_resources(agent.allocated_resources)),
        windows.get((info.hostname.lower(), ip)),
    )


def _free(total: Resources, used: Resources) -> Resources:
    free = total
    for part in used:
        left = subtract(free, (part,))
        # Nothing is free of a kind that is overcommitted.
        free = tuple(each for each in free if each.kind != part.kind) if left is None else left
    return free
