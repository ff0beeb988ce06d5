"""Who the framework is, when it ends, and when a scheduler may begin."""

from collections.abc import Iterator

from stanchion.reconciliation.identity import Ending
from stanchion.scheduler.effects import Cause
from stanchion.scheduler.events import Surveyed
from stanchion.values.calls import Subscribe, Teardown
from stanchion.values.reports import Disconnected, Rejected, Subscribed
from stanchion.values.survey import Survey
from stanchion_contracts.proof.happenings import Decided
from stanchion_contracts.proof.world import FRAMEWORK, World, is_ours

_REMOVED = Rejected("Framework has been removed")


def it_subscribes_as_the_stored_framework(decided: Decided) -> Iterator[str]:
    for call in decided.calls:
        if isinstance(call, Subscribe) and call.framework_id != decided.after.framework_id:
            yield f"it asks for {call.framework_id!r}; the store has {decided.after.framework_id!r}"


def the_framework_id_is_kept(decided: Decided) -> Iterator[str]:
    event = decided.event
    if not (decided.writes or isinstance(event, Subscribed)):
        return
    old, new = decided.before.framework_id, decided.after.framework_id
    if old is not None and new != old and old not in decided.after.history.removed:
        yield f"{old} is dropped, though Mesos has not removed it"
    if isinstance(event, Subscribed) and decided.complete and new != event.framework_id:
        yield f"the store has {new!r}, and not {event.framework_id} in plain text"


def only_uninstall_tears_down(decided: Decided) -> Iterator[str]:
    for call in decided.calls:
        if isinstance(call, Teardown) and not decided.after.history.uninstalling:
            yield "it sends TEARDOWN"


def it_exits_only_for_cause(decided: Decided) -> Iterator[str]:
    if not (halt := decided.halt):
        return
    world = decided.after
    ended = world.history.torn_down or world.history.uninstalling
    if halt.cause in (Cause.STOPPED, Cause.UNINSTALLED) and ended:
        return
    if halt.cause is Cause.NEEDS_RECOVERY and "framework" not in world.store:
        lost = isinstance(decided.event, Surveyed) and _shows_something_of_ours(
            decided.event.survey
        )
        if lost or world.store:
            return
    yield halt.message


def a_deliberate_end_is_final(decided: Decided) -> Iterator[str]:
    before = decided.before
    if decided.event is None and decided.calls and _stopped(before):
        yield "it goes on despite the stop mark"
    if decided.event == _REMOVED and decided.complete and before.leader:
        last = before.history.subscribed_at
        soon = last is not None and before.now - last < FRAMEWORK.failover_timeout_s
        if soon and not (decided.halt and _stopped(decided.after)):
            yield "it starts again, though it was subscribed within the failover timeout"


def an_empty_store_is_vetted(decided: Decided) -> Iterator[str]:
    if not (decided.writes or decided.calls) or "framework" in decided.before.store:
        return
    survey = decided.event.survey if isinstance(decided.event, Surveyed) else "none"
    if isinstance(survey, str) or survey.returning_agents:
        yield "it begins without a survey of every agent"
    elif _shows_something_of_ours(survey):
        yield "it begins, though Mesos shows tasks or volumes of ours"


def it_backs_off_after_losing_the_subscription(decided: Decided) -> Iterator[str]:
    if isinstance(decided.event, Rejected | Disconnected) and decided.calls:
        yield "it calls Mesos again at once"


def _stopped(world: World) -> bool:
    return world.identity is not None and world.identity.ending is Ending.STOPPED


def _shows_something_of_ours(survey: Survey | str) -> bool:
    if isinstance(survey, str):
        return False
    namesakes = [each.id for each in survey.frameworks if each.name == FRAMEWORK.name]
    held = [resource for agent in survey.agents for resource in agent.total]
    return any(task.framework_id in namesakes for task in survey.tasks) or any(
        resource.volume and is_ours(resource.volume.id) for resource in held
    )
