"""How fast a running service's count may move: stabilisation windows and rate limits."""

from typing import Final

from stanchion.values.autoscaling import Autoscaling, RateLimit, RateUnit, Select
from stanchion.values.base import Value

SCALE_DOWN_WINDOW_S: Final = 300.0


class Past(Value):
    """A count, and when it gave way to another."""

    replicas: int
    until: float


class Trend(Value):
    """The last count asked for, and the earlier ones that still hold a change back.

    A count gets its time only when another replaces it, so a steady load changes nothing here.
    """

    wanted: int
    higher: tuple[Past, ...] = ()
    lower: tuple[Past, ...] = ()


def follow(policy: Autoscaling, trend: Trend, wanted: int, now: float) -> Trend:
    up_s, down_s = policy.scale_up.window_s or 0.0, policy.scale_down.window_s
    down_s = SCALE_DOWN_WINDOW_S if down_s is None else down_s
    last = Past(trend.wanted, now)
    return Trend(
        wanted,
        tuple(p for p in (*trend.higher, last) if p.replicas > wanted and now - p.until < down_s),
        tuple(p for p in (*trend.lower, last) if p.replicas < wanted and now - p.until < up_s),
    )


def stabilised(trend: Trend, replicas: int) -> int:
    """Move only as far as every count in the window agrees."""
    highest = max((past.replicas for past in trend.higher), default=trend.wanted)
    lowest = min((past.replicas for past in trend.lower), default=trend.wanted)
    return min(max(replicas, lowest), highest)


def rate_limited(
    policy: Autoscaling, history: tuple[Past, ...], replicas: int, wanted: int, now: float
) -> int:
    pace, sign = (policy.scale_up, 1) if wanted > replicas else (policy.scale_down, -1)
    if pace.select == Select.DISABLED:
        return replicas
    if not pace.limits:
        return wanted
    steps = []
    for limit in pace.limits:
        start = next((p.replicas for p in history if now - p.until < limit.period_s), replicas)
        steps.append(_allowance(limit, start) - sign * (replicas - start))
    step = max(steps) if pace.select == Select.MAX else min(steps)
    return replicas + sign * min(max(step, 0), abs(wanted - replicas))


def recent(policy: Autoscaling, history: tuple[Past, ...], now: float) -> tuple[Past, ...]:
    """The earlier counts that some rate limit still looks back on."""
    limits = (*policy.scale_up.limits, *policy.scale_down.limits)
    return tuple(p for p in history if any(now - p.until < limit.period_s for limit in limits))


def _allowance(limit: RateLimit, start: int) -> int:
    return limit.amount if limit.unit == RateUnit.REPLICAS else -(-start * limit.amount // 100)
