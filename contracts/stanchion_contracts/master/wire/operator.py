"""The operator API's answers, and the older pages that show the same."""

from collections.abc import Callable, Iterable, Iterator

from stanchion.values.reports import TaskState
from stanchion.values.resources import Resource, merge
from stanchion_contracts.master.amounts import unconverted
from stanchion_contracts.master.state import ACTIVE, Agent, Cluster, Framework, Link, Ref, Task
from stanchion_contracts.master.wire.events import (
    AGENT_PORT,
    LOOPBACK,
    VERSION,
    wrap,
    write_attributes,
    write_domain,
    write_status,
    write_window,
)
from stanchion_contracts.master.wire.resources import (
    Format,
    Json,
    present,
    write_labels,
    write_resource,
)

_PID = f"slave(1)@{LOOPBACK}:{AGENT_PORT}"
_AGENT_CAPABILITIES = (
    "MULTI_ROLE",
    "HIERARCHICAL_ROLE",
    "RESERVATION_REFINEMENT",
    "RESOURCE_PROVIDER",
    "RESIZE_VOLUME",
    "AGENT_OPERATION_FEEDBACK",
    "AGENT_DRAINING",
    "TASK_RESOURCE_LIMITS",
)

Allocated = list[tuple[str | None, Resource]]
"""Resources, each after the role to which it is allocated."""


def get_tasks(state: Cluster) -> Json:
    reachable, unreachable = _booked(state)
    return {
        "tasks": [_task(*each) for each in reachable],
        "unreachable_tasks": [_task(*each) for each in unreachable],
        "completed_tasks": [],
    }


def get_frameworks(state: Cluster) -> Json:
    frameworks = [_framework(state, each) for _, each in sorted(state.frameworks.items())]
    return {"frameworks": frameworks, "completed_frameworks": []}


def get_agents(state: Cluster) -> Json:
    return {
        "agents": [_agent(each) for each in _registered(state)],
        "recovered_agents": [_agent_info(each) for each in _recovered(state)],
    }


def get_state(state: Cluster) -> Json:
    return {
        "get_tasks": get_tasks(state),
        "get_executors": {"executors": []},
        "get_frameworks": get_frameworks(state),
        "get_agents": get_agents(state),
    }


def get_maintenance_schedule(state: Cluster) -> Json:
    windows = [
        {
            "machine_ids": [{"hostname": agent.site.hostname, "ip": LOOPBACK}],
            "unavailability": write_window(agent.maintenance),
        }
        for _, agent in sorted(state.agents.items())
        if agent.maintenance
    ]
    return {"schedule": present(windows=windows)}


def frameworks_page(state: Cluster) -> Json:
    frameworks = [_page_framework(state, each) for _, each in sorted(state.frameworks.items())]
    return {"frameworks": frameworks, "completed_frameworks": [], "unregistered_frameworks": []}


def slaves_page(state: Cluster) -> Json:
    return {
        "slaves": [_page_agent(each) | _page_resources(each) for each in _registered(state)],
        "recovered_slaves": [_page_agent_info(each) for each in _recovered(state)],
    }


def state_page(state: Cluster) -> Json:
    slaves = [_page_agent(each) for each in _registered(state)]
    unreachable = sum(agent.link is Link.UNREACHABLE for agent in state.agents.values())
    return frameworks_page(state) | {
        "version": VERSION,
        "id": state.name,
        "activated_slaves": len(slaves),
        "deactivated_slaves": 0,
        "unreachable_slaves": unreachable,
        "slaves": slaves,
        "recovered_slaves": [_page_agent_info(each) for each in _recovered(state)],
        "orphan_tasks": [],
    }


CALLS: dict[str, Callable[[Cluster], Json]] = {
    "GET_STATE": get_state,
    "GET_TASKS": get_tasks,
    "GET_FRAMEWORKS": get_frameworks,
    "GET_AGENTS": get_agents,
    "GET_MAINTENANCE_SCHEDULE": get_maintenance_schedule,
}
PAGES = {"/state": state_page, "/slaves": slaves_page, "/frameworks": frameworks_page}


def _task(ref: Ref, task: Task) -> Json:
    told, labels = task.told, task.info.process.labels
    return present(
        name=task.info.name,
        task_id=wrap(ref.id),
        framework_id=wrap(ref.framework),
        agent_id=wrap(ref.agent),
        state=task.booked,
        resources=[write_resource(r, Format.REFINED, task.role) for r in task.info.resources],
        statuses=[write_status(told, task)] if told.uuid else None,
        status_update_state=told.state if told.uuid else None,
        status_update_uuid=told.uuid,
        labels=write_labels(labels) if labels else None,
    )


def _framework(state: Cluster, framework: Framework) -> Json:
    capabilities = [{"type": each} for each in framework.info.capabilities]
    agents = _registered(state)
    return _standing(framework) | present(
        framework_info=_identity(framework)
        | present(id=wrap(framework.id), capabilities=capabilities),
        allocated_resources=_in_full(_used(agents, framework.id)),
        offered_resources=_in_full(_offered(agents, framework.id)),
    )


def _identity(framework: Framework) -> Json:
    info = framework.info
    multi_role = "MULTI_ROLE" in info.capabilities
    return present(
        user=info.user,
        name=info.name,
        failover_timeout=info.failover_timeout_s,
        checkpoint=info.checkpoint,
        principal=info.principal,
        roles=list(info.roles) if multi_role else None,
        role=None if multi_role else info.roles[0],
    )


def _standing(framework: Framework) -> Json:
    connected = framework.stream is not None
    return {"active": connected, "connected": connected, "recovered": framework.recovered}


def _agent(agent: Agent) -> Json:
    return present(
        agent_info=_agent_info(agent),
        active=True,
        deactivated=False,
        version=VERSION,
        pid=_PID,
        total_resources=[write_resource(each, Format.BOTH) for each in agent.total],
        allocated_resources=_in_full(_used([agent])),
        offered_resources=_in_full(_offered([agent])),
        capabilities=[{"type": each} for each in _AGENT_CAPABILITIES],
    )


def _agent_info(agent: Agent) -> Json:
    return present(
        hostname=agent.site.hostname,
        port=AGENT_PORT,
        resources=[write_resource(each, Format.REFINED) for each in unconverted(agent.total)],
        attributes=write_attributes(agent.site),
        id=wrap(agent.id),
        checkpoint=True,
        domain=write_domain(agent.site),
    )


def _page_framework(state: Cluster, framework: Framework) -> Json:
    agents = _registered(state)
    used, offered = _used(agents, framework.id), _offered(agents, framework.id)
    reachable, unreachable = (
        [_page_task(ref, task) for ref, task in tasks if ref.framework == framework.id]
        for tasks in _booked(state)
    )
    return {
        **_identity(framework),
        **_standing(framework),
        "id": framework.id,
        "capabilities": framework.info.capabilities,
        "used_resources": _summary(each for _, each in used),
        "offered_resources": _summary(each for _, each in offered),
        "resources": _summary(each for _, each in used + offered),
        "tasks": reachable,
        "unreachable_tasks": unreachable,
        "completed_tasks": [],
        "offers": [
            {
                "id": lease.id,
                "framework_id": framework.id,
                "allocation_info": {"role": lease.role},
                "slave_id": agent.id,
                "resources": _summary(lease.resources),
            }
            for agent in agents
            for lease in agent.leases
            if lease.framework == framework.id and lease.role
        ],
        "executors": [],
    }


def _page_task(ref: Ref, task: Task) -> Json:
    return write_labels(task.info.process.labels) | {
        "id": ref.id,
        "name": task.info.name,
        "framework_id": ref.framework,
        "executor_id": "",
        "slave_id": ref.agent,
        "state": task.booked,
        "resources": _summary(task.info.resources),
        "role": task.role,
        "statuses": [{"state": task.told.state}] if task.told.uuid else [],
    }


def _page_agent_info(agent: Agent) -> Json:
    site = agent.site
    return {"id": agent.id, "hostname": site.hostname, "attributes": dict(site.attributes)}


def _page_agent(agent: Agent) -> Json:
    by_role = _by_role(agent)
    return _page_agent_info(agent) | {
        "port": AGENT_PORT,
        "pid": _PID,
        "resources": _summary(agent.total),
        "used_resources": _summary(each for _, each in _used([agent])),
        "offered_resources": _summary(each for _, each in _offered([agent])),
        "unreserved_resources": _summary(by_role.pop("*", [])),
        "reserved_resources": {role: _summary(held) for role, held in by_role.items()},
        "active": True,
        "deactivated": False,
        "version": VERSION,
        "capabilities": _AGENT_CAPABILITIES,
    }


def _page_resources(agent: Agent) -> Json:
    by_role = {
        role: [write_resource(each, Format.BOTH) for each in held]
        for role, held in _by_role(agent).items()
    }
    return {
        "unreserved_resources_full": by_role.pop("*", []),
        "reserved_resources_full": by_role,
        "used_resources_full": _in_full(_used([agent])),
        "offered_resources_full": _in_full(_offered([agent])),
    }


def _by_role(agent: Agent) -> dict[str, list[Resource]]:
    by_role: dict[str, list[Resource]] = {}
    for resource in agent.total:
        by_role.setdefault(resource.role, []).append(resource)
    return by_role


def _summary(resources: Iterable[Resource]) -> Json:
    summary: Json = dict.fromkeys(("disk", "mem", "gpus", "cpus"), 0.0)
    for each in merge(Resource(one.name, one.amount) for one in resources):
        if isinstance(each.amount, int):
            summary[each.name] = each.amount / 1000
        elif isinstance(each.amount, tuple):
            summary[each.name] = f"[{', '.join(f'{a}-{b}' for a, b in each.amount)}]"
    return summary


def _in_full(allocated: Allocated) -> list[Json]:
    return [
        write_resource(resource, Format.BOTH, role)
        for role in dict.fromkeys(role for role, _ in allocated)
        for resource in merge(each for holder, each in allocated if holder == role)
    ]


def _used(agents: Iterable[Agent], framework_id: str | None = None) -> Allocated:
    return [
        (task.role, resource)
        for agent in agents
        for ref, task in sorted(agent.tasks.items())
        if task.booked in ACTIVE and framework_id in (None, ref.framework)
        for resource in task.info.resources
    ]


def _offered(agents: Iterable[Agent], framework_id: str | None = None) -> Allocated:
    return [
        (lease.role, resource)
        for agent in agents
        for lease in agent.leases
        if framework_id in (None, lease.framework)
        for resource in lease.resources
    ]


def _booked(state: Cluster) -> tuple[list[tuple[Ref, Task]], list[tuple[Ref, Task]]]:
    tasks = state.tasks()
    return (
        [each for each in tasks if each[1].booked not in (None, TaskState.UNREACHABLE)],
        [each for each in tasks if each[1].booked is TaskState.UNREACHABLE],
    )


def _registered(state: Cluster) -> list[Agent]:
    return [agent for _, agent in sorted(state.agents.items()) if agent.registered]


def _recovered(state: Cluster) -> Iterator[Agent]:
    return (agent for _, agent in sorted(state.agents.items()) if agent.link is Link.RECOVERED)
