"""What one trigger asks for, given its reading and what its earlier readings were."""

from typing import Final, assert_never

from msgspec.structs import replace

from stanchion.scaling.readings import Backlog, Reading, Unknown
from stanchion.values.autoscaling import (
    Autoscaling,
    Fallback,
    FallbackBehavior,
    QueueAddress,
    StanQueue,
    Trigger,
)
from stanchion.values.base import Value

DOUBTED_POLLS_MAX: Final = 3
"""For how many polls a position that moved backwards is distrusted. It may be a true rewind."""

POLLS_TO_SUBSCRIBE: Final = 3
"""After how many polls of a running worker a missing subscription earns a warning."""


class Watch(Value):
    """What is remembered of one trigger. Each counter stops at the value that matters."""

    last_sequence: int | None = None
    """The queue's, when the subscription was last listed."""
    position: int = 0
    doubts: int = 0
    failures: int = 0
    polls_unsubscribed: int = 0


class Ask(Value):
    replicas: int | None
    """None when the trigger cannot tell."""
    lag: int | None
    active: bool
    reason: str
    watch: Watch
    warning: str | None = None


def idle_count(policy: Autoscaling) -> int:
    return policy.min_replicas if policy.idle_replicas is None else policy.idle_replicas


def ask_of(
    policy: Autoscaling, trigger: Trigger, reading: Reading, replicas: int, watch: Watch
) -> Ask:
    if isinstance(reading, Unknown):
        return _without_reading(policy, trigger, reading.cause, replicas, watch)
    if not reading.subscribed:
        return _without_subscription(trigger, reading, replicas, watch)
    if _moved_backwards(reading, watch) and watch.doubts < DOUBTED_POLLS_MAX:
        cause = f"its position moved backwards from {watch.position}"
        doubting = replace(watch, doubts=watch.doubts + 1)
        return _without_reading(policy, trigger, cause, replicas, doubting)
    lag, share = reading.lag, trigger.lag_per_replica
    reason = f"{_label(trigger.queue)} has lag {lag} at {share} per replica"
    needed = -(-lag // share)
    if needed != replicas and abs(lag - replicas * share) <= policy.tolerance * replicas * share:
        needed, reason = replicas, f"{reason}, within tolerance"
    seen = Watch(reading.last_sequence, reading.position)
    return Ask(needed, lag, lag > trigger.activation_lag, reason, seen)


def _moved_backwards(backlog: Backlog, watch: Watch) -> bool:
    """If the queue went back too, it was created anew."""
    return backlog.position < watch.position and backlog.last_sequence >= (watch.last_sequence or 0)


def _without_subscription(trigger: Trigger, backlog: Backlog, replicas: int, watch: Watch) -> Ask:
    """One worker is enough to subscribe, and only then is the true lag known."""
    queue, lag, seen = trigger.queue, backlog.lag, watch.last_sequence
    vanishes_with_workers = isinstance(queue, StanQueue) and not queue.durable_name
    if vanishes_with_workers and seen is not None and seen <= backlog.last_sequence:
        lag = min(lag, backlog.last_sequence - seen)
    else:
        seen = None
    active = lag > trigger.activation_lag
    polls = min(watch.polls_unsubscribed + 1, POLLS_TO_SUBSCRIBE) if active and replicas else 0
    warning = None
    if polls == POLLS_TO_SUBSCRIBE:
        warning = (
            f"no subscription has appeared on {_label(queue)}: "
            "check that the trigger has the names that the workers use"
        )
    reason = f"{_label(queue)} has lag {lag} and no subscription"
    if not (backlog.lag or backlog.last_sequence):
        reason = f"{_label(queue)} does not exist, or has never had a message"
        warning = f"{reason}: check its name"
    return Ask(min(lag, 1), lag, active, reason, Watch(seen, polls_unsubscribed=polls), warning)


def _without_reading(
    policy: Autoscaling, trigger: Trigger, cause: str, replicas: int, watch: Watch
) -> Ask:
    unknown = f"the lag of {_label(trigger.queue)} is unknown: {cause}"
    fallback = policy.fallback
    if fallback is None:
        return Ask(None, None, False, unknown, watch, unknown)
    if watch.failures < fallback.failure_threshold:
        failing = replace(watch, failures=watch.failures + 1)
        return Ask(None, None, False, unknown, failing, unknown)
    count = _fallback_count(fallback, replicas)
    reason = f"{unknown}; the fallback asks for {count}"
    return Ask(count, None, count > idle_count(policy), reason, watch, unknown)


def _fallback_count(fallback: Fallback, replicas: int) -> int:
    match fallback.behavior:
        case FallbackBehavior.STATIC:
            return fallback.replicas
        case FallbackBehavior.CURRENT:
            return replicas
        case FallbackBehavior.CURRENT_IF_HIGHER:
            return max(replicas, fallback.replicas)
        case FallbackBehavior.CURRENT_IF_LOWER:
            return min(replicas, fallback.replicas)
    assert_never(fallback.behavior)


def _label(queue: QueueAddress) -> str:
    if isinstance(queue, StanQueue):
        return repr(queue.subject)
    return repr(f"{queue.stream}/{queue.consumer}")
