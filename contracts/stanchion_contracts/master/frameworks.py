"""Subscriptions, the calls that come over them, and the end of a framework."""

from typing import assert_never

from msgspec.structs import replace

from stanchion.values import calls
from stanchion.values.reports import Disconnected, Rejected, Subscribed
from stanchion_contracts.master import accepting, messages, offers, tasks
from stanchion_contracts.master.messages import FrameworkInfo, FullCall, FullSubscribe
from stanchion_contracts.master.state import Framework, Link
from stanchion_contracts.master.steps import Abandoned, Draft, transition
from stanchion_contracts.master.validation import subscription_problem

_REMOVED_MAX = 50


@transition
def subscribe(draft: Draft, stream: str, request: calls.Subscribe | FullSubscribe) -> None:
    """Open a subscription. The caller names its stream, unlike any that may still carry a call."""
    if isinstance(request, calls.Subscribe):
        who = request.framework
        info = FrameworkInfo(who.name, (who.role,), who.principal, who.user, who.failover_timeout_s)
        request = FullSubscribe(info, request.framework_id)
    known = draft.frameworks.get(request.framework_id or "")
    problem = subscription_problem(request)
    if request.framework_id in draft.base.removed:
        problem = problem or "Framework has been removed"
    if known and known.info.principal != request.info.principal:
        problem = problem or "Changing framework's principal is not allowed."
    if problem:
        draft.sent.append((stream, Rejected(problem)))
        return
    framework_id = request.framework_id or _new_id(draft)
    framework = Framework(framework_id, request.info, stream, frozenset(request.suppressed))
    if known:
        draft.send(known.id, Rejected("Framework failed over"))
        _void_offers(draft, known.id)
        _drop_filters(draft, known.id, known.suppressed - framework.suppressed)
        info = replace(request.info, user=known.info.user, checkpoint=known.info.checkpoint)
        framework = replace(framework, info=info, tasks=known.tasks)
    draft.put_framework(framework)
    draft.send(framework_id, Subscribed(framework_id))
    for agent_id in sorted(set(framework.tasks.values())):
        for ref in sorted(draft.agents[agent_id].tasks):
            if ref.framework == framework_id:
                tasks.forward(draft, ref)


@transition
def call(draft: Draft, stream: str, request: FullCall) -> None:
    """Handle a call. Over a stream that is not current, it is `refused`."""
    framework = draft.base.subscriber(stream)
    if framework is None:
        draft.refused = True
        return
    match request:
        case calls.Acknowledge():
            tasks.acknowledge(draft, framework, request)
        case calls.Accept() | messages.FullAccept():
            accepting.accept(draft, framework, request)
        case calls.Decline():
            offers.decline(draft, framework, request)
        case calls.Kill():
            tasks.kill(draft, framework, request)
        case calls.Reconcile():
            tasks.reconcile(draft, framework, request.tasks)
        case calls.Suppress():
            _suppress(draft, framework, framework.info.roles)
        case calls.Revive():
            _revive(draft, framework, framework.info.roles)
        case messages.SuppressRoles():
            _suppress(draft, framework, request.roles)
        case messages.ReviveRoles():
            _revive(draft, framework, request.roles)
        case calls.AnswerInverseOffers():
            offers.answer_inverse_offers(draft, framework, request)
        case messages.AcknowledgeOperation():
            accepting.acknowledge_operation(draft, framework, request)
        case messages.ReconcileOperations():
            accepting.reconcile_operations(draft, framework, request)
        case calls.Teardown():
            _remove(draft, framework.id)
        case _:
            assert_never(request)


@transition
def disconnect(draft: Draft, stream: str) -> None:
    """The master sees a stream close. The framework's failover timeout begins."""
    if framework := draft.base.subscriber(stream):
        draft.edit_framework(framework.id, stream=None)
        _void_offers(draft, framework.id)
        _drop_filters(draft, framework.id, None)
        draft.cues.append(Abandoned(framework.id))


@transition
def time_out_framework(draft: Draft, framework_id: str) -> None:
    """The failover timeout of a disconnected framework runs out."""
    framework = draft.frameworks.get(framework_id)
    if framework and framework.stream is None and not framework.recovered:
        _remove(draft, framework_id)


@transition
def tear_down(draft: Draft, framework_id: str) -> None:
    """An operator removes a framework."""
    if framework_id in draft.frameworks:
        _remove(draft, framework_id)


def _new_id(draft: Draft) -> str:
    made = draft.base.frameworks_made
    draft.base = replace(draft.base, frameworks_made=made + 1)
    made_id = f"{draft.base.name}-{made:04}"
    # A scheduler can subscribe with an ID that the master has yet to make.
    return _new_id(draft) if made_id in (*draft.frameworks, *draft.base.removed) else made_id


def _suppress(draft: Draft, framework: Framework, roles: tuple[str, ...]) -> None:
    if set(roles) <= set(framework.info.roles):
        draft.edit_framework(framework.id, suppressed=framework.suppressed.union(roles))


def _revive(draft: Draft, framework: Framework, roles: tuple[str, ...]) -> None:
    if set(roles) <= set(framework.info.roles):
        draft.edit_framework(framework.id, suppressed=framework.suppressed.difference(roles))
        _drop_filters(draft, framework.id, frozenset({*roles, None}))


def _void_offers(draft: Draft, framework_id: str) -> None:
    for agent_id, agent in draft.agents.items():
        if agent.leases:
            offers.withdraw(draft, agent_id, lambda e: e.framework == framework_id, rescind=False)


def _drop_filters(draft: Draft, framework_id: str, roles: frozenset[str | None] | None) -> None:
    for agent_id, agent in draft.agents.items():
        if agent.filters:
            offers.drop_filters(
                draft,
                agent_id,
                lambda each: (
                    each.framework == framework_id and (roles is None or each.role in roles)
                ),
            )


def _remove(draft: Draft, framework_id: str) -> None:
    """Its resources are free at once, although its tasks have only begun to die."""
    draft.send(framework_id, Disconnected("the master closed the stream"))
    _void_offers(draft, framework_id)
    _drop_filters(draft, framework_id, None)
    draft.frameworks = draft.frameworks.delete(framework_id)
    draft.base = replace(draft.base, removed=(*draft.base.removed, framework_id)[-_REMOVED_MAX:])
    for agent_id, agent in sorted(draft.agents.items()):
        for ref in sorted(agent.tasks):
            if ref.framework == framework_id:
                tasks.strike(draft, ref)
                if agent.link is Link.UP:
                    tasks.disown(draft, ref)
        if agent.feedback:
            left = tuple(entry for entry in agent.feedback if entry[0] != framework_id)
            draft.edit_agent(agent_id, feedback=left)
