"""The life of the subscription, and of the framework."""

from typing import assert_never

from immutables import Map
from msgspec.structs import replace

from stanchion.reconciliation.identity import AfterRejection, Ending, judge_rejection
from stanchion.scheduler import ledger, lifecycle, orders
from stanchion.scheduler.alarms import Purpose
from stanchion.scheduler.effects import Cause
from stanchion.scheduler.state import Flow, Link, State
from stanchion.scheduler.turn import Turn
from stanchion.values.calls import Reconcile, Revive, Subscribe, Suppress, Teardown
from stanchion.values.words import counted

BACKOFF_S_MIN = 0.25
BACKOFF_S_MAX = 15.0
STEADY_AFTER_S = 15.0
"""Only a subscription that lasted this long resets the backoff, so two rivals slow down."""
RECONCILE_EVERY_S = 600.0
SWEEP_S = 2.0
REVIVE_GAP_S = 0.5

STOP_MARK = (
    "the framework was ended on purpose, by `uninstall` or a teardown. "
    "To start it again, run `stanchion recover`"
)


def subscribe(turn: Turn) -> None:
    turn.update(link=Link.SUBSCRIBING)
    turn.calls.append(Subscribe(turn.state.framework, turn.state.framework_id))


def on_subscribed(turn: Turn, framework_id: str) -> None:
    stored = turn.state.framework_id
    if stored is None:
        turn.write(framework_id)
    elif stored != framework_id:
        turn.halt(Cause.CONFLICT, f"Mesos answered for {framework_id} when asked for {stored}")
        return
    tasks = sorted((t.id, t.site.agent) for i in turn.state.instances.values() for t in i.tasks)
    turn.update(
        framework_id=framework_id,
        link=Link.SUBSCRIBED,
        last_subscribed_at=turn.now,
        # Filters outlive a failover, though a suppression does not.
        flow=Flow.OUTDATED if stored else Flow.OPEN,
        unanswered=Map((task_id, None) for task_id, _ in tasks),
        unowned=Map(),
    )
    text = f"subscribed as {framework_id}; {counted(len(tasks), 'task')} to reconcile"
    turn.note("subscribe", "mesos", text)
    turn.questions += tasks
    ledger.refresh_all(turn)
    reconcile_all(turn)
    turn.wake((Purpose.SWEEP,), turn.now + SWEEP_S)
    if turn.state.orders:
        orders.survey_within(turn, orders.SURVEY_SOON_S)


def reconcile_all(turn: Turn) -> None:
    """Implicit reconciliation, which finds the tasks that we have no record of."""
    if turn.state.link is Link.SUBSCRIBED:
        turn.calls.append(Reconcile())
        turn.wake((Purpose.RECONCILE,), turn.now + RECONCILE_EVERY_S)


def on_disconnected(turn: Turn, cause: str, silent_s: float = 0.0) -> None:
    expected = turn.state.link is Link.TEARING_DOWN
    _hang_up(turn, silent_s)
    text = f"{cause}; subscribing again in {back_off(turn, Purpose.SUBSCRIBE):g} s"
    if expected:
        text = "the teardown is sent; checking that it took effect"
    turn.note("disconnect", "mesos", text, warning=not expected)


def back_off(turn: Turn, purpose: Purpose) -> float:
    backoff_s = min(BACKOFF_S_MAX, max(BACKOFF_S_MIN, 2 * turn.state.backoff_s))
    turn.update(backoff_s=backoff_s)
    turn.wake((purpose,), turn.now + backoff_s)
    return backoff_s


def _hang_up(turn: Turn, silent_s: float = 0.0) -> None:
    state = turn.state
    turn.update(link=Link.BACKING_OFF, flow=Flow.OPEN, unanswered=Map())
    if state.link in (Link.SUBSCRIBED, Link.TEARING_DOWN):
        steady = turn.now - (state.last_subscribed_at or 0.0) >= STEADY_AFTER_S
        turn.update(
            last_subscribed_at=turn.now - silent_s, backoff_s=0.0 if steady else state.backoff_s
        )
        for purpose in Purpose.RECONCILE, Purpose.SWEEP, Purpose.REVIVE, Purpose.SURVEY:
            turn.wake((purpose,), None)
        ledger.drop_chases(turn)
        ledger.refresh_all(turn)


def last_subscribed(state: State, now: float) -> float | None:
    """What to hand to `start` when this process wins again, given when it last heard from Mesos."""
    return now if state.link in (Link.SUBSCRIBED, Link.TEARING_DOWN) else state.last_subscribed_at


def on_rejected(turn: Turn, message: str) -> None:
    _hang_up(turn)
    state = turn.state
    verdict = judge_rejection(message, state.framework, state.last_subscribed_at, turn.now)
    match verdict:
        case AfterRejection.SUBSCRIBE_AGAIN:
            on_disconnected(turn, "another scheduler took over the subscription")
        case AfterRejection.EXIT:
            turn.halt(Cause.CONFLICT, f"Mesos refused the framework: {message}")
        case AfterRejection.START_AGAIN if not _nothing_left_to_uninstall(state):
            _start_again(turn)
        case AfterRejection.START_AGAIN | AfterRejection.STOP:
            _stop(turn)
        case _:
            assert_never(verdict)


def _start_again(turn: Turn) -> None:
    text = "the framework has been removed, and its tasks with it; starting again under a new ID"
    turn.note("removed", "mesos", text, warning=True)
    for key in sorted(turn.state.instances):
        instance = turn.state.instances[key]
        if instance.task:
            fenced = lifecycle.fence(instance, turn.state.services.get(key[0]), turn.now)
            ledger.save(turn, lifecycle.without_tasks(fenced))
    # Last, so that a crash before this is told of the removal again.
    turn.erase(turn.state.framework_id or "")
    turn.update(framework_id=None, last_subscribed_at=None)
    back_off(turn, Purpose.SUBSCRIBE)


def _stop(turn: Turn) -> None:
    state = turn.state
    if state.identity:
        turn.write(replace(state.identity, ending=Ending.STOPPED))
    if _nothing_left_to_uninstall(state):
        for name in sorted(state.services):
            turn.erase(state.services[name])
        turn.halt(Cause.UNINSTALLED, "the framework is uninstalled")
    else:
        turn.halt(Cause.STOPPED, STOP_MARK)


def _nothing_left_to_uninstall(state: State) -> bool:
    if not (state.identity and state.identity.ending) or state.orders:
        return False
    return not any(
        roster.occupied for name, roster in state.rosters.items() if name in state.services
    )


def steer(turn: Turn) -> None:
    """Have Mesos send offers exactly while something needs them."""
    state = turn.state
    if state.link is not Link.SUBSCRIBED:
        return
    releasing = len(state.orders) > len(state.dormant)
    if _nothing_left_to_uninstall(state):
        # The stop mark waits until Mesos confirms the removal, so a lost TEARDOWN is sent again.
        turn.update(link=Link.TEARING_DOWN)
        turn.calls.append(Teardown())
    elif not (state.waiting or releasing or (Purpose.SWEEP,) in state.alarms):
        if state.flow is not Flow.SUPPRESSED:
            turn.update(flow=Flow.SUPPRESSED)
            turn.calls.append(Suppress())
    elif state.flow in (Flow.OUTDATED, Flow.SUPPRESSED) and (Purpose.REVIVE,) not in state.alarms:
        turn.update(flow=Flow.OPEN)
        turn.wake((Purpose.REVIVE,), turn.now + REVIVE_GAP_S)
        turn.calls.append(Revive())
