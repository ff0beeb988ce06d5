"""ACCEPT: the operations run in order against the pooled offers, and nothing is rolled back."""

from stanchion.values.calls import Accept, Create, Destroy, Grow, Launch, TaskInfo
from stanchion.values.reports import Status, TaskState
from stanchion.values.resources import Resources
from stanchion_contracts.master.amounts import describe, minus, plus, without
from stanchion_contracts.master.conversions import exchange
from stanchion_contracts.master.messages import (
    AcknowledgeOperation,
    Conversion,
    FullAccept,
    FullOperation,
    MalformedTask,
    OperationStatus,
    ReconcileOperations,
    Shrink,
    Tracked,
)
from stanchion_contracts.master.offers import refuse, take_leases
from stanchion_contracts.master.state import Framework, Lease, Life, Link, Ref, Task
from stanchion_contracts.master.steps import Converted, Draft, Staged, transition
from stanchion_contracts.master.tasks import as_understood, derive_uuid, verdict
from stanchion_contracts.master.validation import id_problem, resources_problem, task_problem

_UNKNOWN_OPERATION = {
    Link.RECOVERED: "OPERATION_RECOVERING",
    Link.UNREACHABLE: "OPERATION_UNREACHABLE",
    Link.GONE: "OPERATION_GONE_BY_OPERATOR",
}


@transition
def fail_next_create(draft: Draft, agent_id: str) -> None:
    """The master will drop the next CREATE on this agent, as an ACL might make it."""
    if agent_id in draft.agents:
        draft.edit_agent(agent_id, refuses_create=True)


def accept(draft: Draft, framework: Framework, call: Accept | FullAccept) -> None:
    leases = take_leases(draft, framework, call.offer_ids, inverse=False)
    if problem := _offers_problem(call.offer_ids, leases):
        for operation in call.operations:
            _drop(draft, framework, operation, problem)
        return
    agent_id, lease = leases[0]
    offered = plus(tuple(resource for _, each in leases for resource in each.resources))
    run = _Run(draft, framework, agent_id, lease.role or "*", offered)
    for operation in call.operations:
        run.perform(operation)
    refuse(draft, agent_id, lease, _untouched(offered, run.pool), call.refuse_s)


def acknowledge_operation(draft: Draft, framework: Framework, call: AcknowledgeOperation) -> None:
    agent = draft.agents.get(call.agent)
    if agent and agent.link is Link.UP:
        done = framework.id, call.operation_id, call.uuid
        left = (e for e in agent.feedback if (e[0], e[1].operation_id, e[1].uuid) != done)
        draft.edit_agent(agent.id, feedback=tuple(left))


def reconcile_operations(draft: Draft, framework: Framework, call: ReconcileOperations) -> None:
    known = {
        status.operation_id: OperationStatus(status.operation_id, status.state, status.agent)
        for agent in draft.agents.values()
        for owner, status in agent.feedback
        if owner == framework.id and agent.registered
    }
    for operation_id, agent_id in call.operations or [(each, None) for each in sorted(known)]:
        agent = draft.agents.get(agent_id or "")
        state = _UNKNOWN_OPERATION.get(agent.link if agent else Link.UP, "OPERATION_UNKNOWN")
        unknown = OperationStatus(operation_id, state, agent_id)
        draft.send(framework.id, known.get(operation_id, unknown))


class _Run:
    """One ACCEPT's operations. The pool is the part of the agent's idle resources they may use."""

    def __init__(
        self, draft: Draft, framework: Framework, agent_id: str, role: str, pool: Resources
    ) -> None:
        self.draft, self.framework, self.agent_id = draft, framework, agent_id
        self.role, self.pool = role, pool

    def perform(self, operation: FullOperation) -> None:
        match operation:
            case Launch(tasks):
                malformed = resources_problem(tuple(r for task in tasks for r in task.resources))
                for task in tasks:
                    if problem := malformed or self._launch(task):
                        self._reject(task, problem)
            case MalformedTask():
                self._reject(operation, operation.problem)
            case Tracked(operation_id, conversion):
                self._report(operation_id, self._convert(conversion))
            case _:
                self._convert(operation)

    def _convert(self, operation: Conversion) -> str | None:
        agent = self.draft.agents[self.agent_id]
        if agent.refuses_create and isinstance(operation, Create):
            self.draft.edit_agent(agent.id, refuses_create=False)
            return "Not authorized to create persistent volumes"
        outcome = exchange(operation, agent, self.role, self.framework.info.principal)
        if isinstance(outcome, str):
            return outcome
        taken, given = outcome
        pool = minus(self.pool, taken)
        if pool is None:
            return f"{describe(self.pool, self.role)} does not contain {describe(taken, self.role)}"
        # A resized volume is for a later offer.
        self.pool = pool if isinstance(operation, Grow | Shrink) else plus(pool, given)
        total = plus(without(agent.total, taken), given)
        self.draft.edit_agent(agent.id, total=total, idle=plus(without(agent.idle, taken), given))
        if agent.link is Link.UP:
            destroyed = taken if isinstance(operation, Destroy) else ()
            written = agent.written - {each.volume.id for each in destroyed if each.volume}
            self.draft.edit_agent(agent.id, kept=total, written=written)
            self.draft.cues.append(Converted(agent.id, destroyed))
        return None

    def _report(self, operation_id: str, problem: str | None) -> None:
        agent, framework_id = self.draft.agents[self.agent_id], self.framework.id
        if problem:
            self.draft.send(framework_id, _refusal(operation_id, problem))
        elif agent.link is Link.UP:
            uuid = derive_uuid(f"{agent.id}/{framework_id}/{operation_id}")
            status = OperationStatus(operation_id, "OPERATION_FINISHED", agent.id, uuid)
            self.draft.edit_agent(agent.id, feedback=(*agent.feedback, (framework_id, status)))
            self.draft.send(framework_id, status)

    def _launch(self, info: TaskInfo) -> str | None:
        draft = self.draft
        agent, framework = draft.agents[self.agent_id], draft.frameworks[self.framework.id]
        ref = Ref(agent.id, framework.id, info.id)
        if problem := id_problem(info.id):
            return problem
        home = framework.tasks.get(info.id)
        if home is not None and not draft.agents[home].registered:
            return f"Task reuses the ID of an unreachable task: {info.id}"
        if home is not None or ref in agent.tasks:
            return f"Task has duplicate ID: {info.id}"
        if info.agent != agent.id:
            return f"Task uses invalid agent {info.agent} while agent {agent.id} is expected"
        if problem := task_problem(info):
            return problem
        pool = minus(self.pool, info.resources)
        if pool is None:
            return (
                f"Total resources {describe(info.resources, self.role)} required by task and its"
                f" executor is more than available {describe(self.pool, self.role)}"
            )
        self.pool = pool
        life = Life.STAGED if agent.link is Link.UP else Life.UNDELIVERED
        staging = Status(info.id, TaskState.STAGING, agent.id)
        task = Task(info, framework.info, self.role, life, latest=staging, told=staging)
        idle = without(agent.idle, info.resources)
        draft.edit_agent(agent.id, idle=idle, tasks=agent.tasks.set(ref, task))
        draft.edit_framework(framework.id, tasks=framework.tasks.set(info.id, agent.id))
        if life is Life.STAGED:
            draft.cues.append(Staged(ref))
        return None

    def _reject(self, task: TaskInfo | MalformedTask, problem: str) -> None:
        status = verdict(task.id, task.agent, TaskState.ERROR, "REASON_TASK_INVALID", problem)
        self.draft.send(self.framework.id, status)


def _offers_problem(offer_ids: tuple[str, ...], leases: list[tuple[str, Lease]]) -> str | None:
    if not offer_ids:
        return "No offers specified"
    live, seen = {lease.id for _, lease in leases}, set()
    for offer_id in offer_ids:
        if offer_id in seen:
            return f"Duplicate offer {offer_id} in offer list"
        if offer_id not in live:
            return f"Offer {offer_id} is no longer valid"
        seen.add(offer_id)
    if len({lease.role for _, lease in leases}) > 1:
        return "Aggregated offers must be allocated to the same role"
    if len({agent_id for agent_id, _ in leases}) > 1:
        return "Aggregated offers must belong to one single agent"
    return None


def _drop(draft: Draft, framework: Framework, operation: FullOperation, problem: str) -> None:
    tasks: tuple[TaskInfo | MalformedTask, ...] = ()
    match operation:
        case Launch():
            tasks = operation.tasks
        case MalformedTask():
            tasks = (operation,)
        case Tracked(operation_id):
            message = f"Operation attempted with invalid offers: {problem}"
            draft.send(framework.id, _refusal(operation_id, message))
    state = as_understood(framework.info, TaskState.DROPPED)
    for task in tasks:
        message = f"Task launched with invalid offers: {problem}"
        status = verdict(task.id, task.agent, state, "REASON_INVALID_OFFERS", message)
        draft.send(framework.id, status)


def _refusal(operation_id: str, problem: str) -> OperationStatus:
    return OperationStatus(operation_id, "OPERATION_ERROR", message=problem)


def _untouched(offered: Resources, left: Resources) -> Resources:
    """What is left of the offers themselves, as opposed to what the operations made."""
    if minus(offered, left) is not None:
        return left
    shrunk = tuple(each for each in left if minus(offered, (each,)) is not None)
    grown = (each for each in offered if each not in shrunk and minus(left, (each,)) is not None)
    return plus(shrunk, tuple(grown))
