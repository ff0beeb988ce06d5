"""From one poll's readings to a replica count.

A service is either idle, at its idle count, or awake, between `max(1, min_replicas)` and
`max_replicas`. Activity wakes it, and a whole cooldown without any makes it idle again.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from stanchion.scaling.pacing import Past, Trend, follow, rate_limited, recent, stabilised
from stanchion.scaling.readings import Reading
from stanchion.scaling.triggers import Ask, Watch, ask_of, idle_count
from stanchion.values.autoscaling import Autoscaling, Trigger
from stanchion.values.base import Value
from stanchion.values.words import counted


class Cooldown(Value):
    quiet_s: float = 0.0
    """Time without activity, counted only between polls that both gave an answer."""
    polled_at: float | None = None


class Memory(Value):
    """What one decision hands to the next. A new one starts every wait from its beginning."""

    triggers: tuple[Trigger, ...] = ()
    watches: tuple[Watch, ...] = ()
    was_active: bool = False
    cooldown: Cooldown = Cooldown()
    trend: Trend | None = None
    history: tuple[Past, ...] = ()


class Verdict(Value):
    replicas: int
    memory: Memory
    lag: int | None
    """That of the trigger which asks for most, or None if any trigger's is unknown."""
    active: bool
    reason: str
    warning: str | None = None
    """Its text stays the same for as long as the trouble does."""


class _Move(Value):
    replicas: int
    memory: Memory
    remark: str = ""


_FRESH = Memory()


def bounded_replicas(policy: Autoscaling, replicas: int) -> int:
    """The nearest count that the policy allows, with no reading to go by."""
    if policy.paused_replicas is not None:
        return policy.paused_replicas
    if policy.paused:
        return replicas
    idle = idle_count(policy)
    return idle if replicas <= idle else _awake(policy, replicas)


def decide_replicas(
    policy: Autoscaling,
    readings: Sequence[Reading],
    replicas: int,
    now: float,
    memory: Memory = _FRESH,
) -> Verdict:
    """Decide from one reading for each trigger. Pass the verdict's memory to the next call."""
    if len(readings) != len(policy.triggers):
        raise ValueError("expected a reading for each trigger")
    current = bounded_replicas(policy, replicas)
    same_triggers = memory.triggers == policy.triggers
    watches = memory.watches if same_triggers else (Watch(),) * len(policy.triggers)
    asks = [
        ask_of(policy, trigger, reading, current, watch)
        for trigger, reading, watch in zip(policy.triggers, readings, watches, strict=True)
    ]
    active = policy.force_active or any(ask.active for ask in asks)
    memory = replace(
        memory,
        triggers=policy.triggers,
        watches=tuple(ask.watch for ask in asks),
        was_active=memory.was_active or active,
    )
    move = _unless_paused(policy, _move(policy, asks, active, current, now, memory), current)
    history = (*memory.history, Past(max(current, _awake(policy, 0)), now))
    history = recent(policy, history if move.replicas != current else memory.history, now)
    largest = max(asks, key=lambda ask: (ask.replicas or 0, ask.lag or 0))
    reasons = [ask.reason for ask in asks if ask is largest or ask.lag is None]
    count = counted(move.replicas, "replica")
    return Verdict(
        move.replicas,
        replace(move.memory, history=history),
        None if any(ask.lag is None for ask in asks) else largest.lag,
        active,
        f"{count}: {'; '.join(filter(None, (*reasons, move.remark)))}",
        "; ".join(ask.warning for ask in asks if ask.warning) or None,
    )


def _move(
    policy: Autoscaling,
    asks: Sequence[Ask],
    active: bool,
    current: int,
    now: float,
    memory: Memory,
) -> _Move:
    idle, least_awake = idle_count(policy), _awake(policy, 0)
    if current < least_awake and not active:
        return _Move(current, _at_rest(memory), "idle")
    blind = any(ask.replicas is None for ask in asks)
    remark = ""
    if idle < least_awake:
        memory = replace(memory, cooldown=_cooled(memory.cooldown, active, blind, now))
        if not (active or blind):
            wait_s = max(policy.cooldown_s, 0 if memory.was_active else policy.initial_cooldown_s)
            if memory.cooldown.quiet_s >= wait_s:
                return _Move(idle, _at_rest(memory), f"idle after {wait_s:g} s without activity")
            remark = f"idle in {round(wait_s - memory.cooldown.quiet_s, 1):g} s"
    needed = max(ask.replicas or 0 for ask in asks)
    awake = max(current, least_awake)
    if blind and needed <= awake:
        return _Move(awake, memory, "the count is held" if awake == current else "")
    paced = _paced(policy, needed, awake, now, memory)
    return replace(paced, remark="; ".join(filter(None, (paced.remark, remark))))


def _paced(policy: Autoscaling, needed: int, current: int, now: float, memory: Memory) -> _Move:
    wanted = _awake(policy, needed)
    # With nothing remembered, the present count is taken to have been asked for until now.
    trend = follow(policy, memory.trend or Trend(current), wanted, now)
    stable = stabilised(trend, current)
    count = rate_limited(policy, memory.history, current, stable, now)
    if count != stable:
        remark = f"a rate limit holds back {wanted}"
    elif count != wanted:
        remark = f"the stabilisation window holds back {wanted}"
    elif needed > wanted:
        remark = f"{needed} would be over the maximum"
    else:
        remark = "that is the minimum" if needed < policy.min_replicas else ""
    return _Move(count, replace(memory, trend=trend), remark)


def _unless_paused(policy: Autoscaling, move: _Move, current: int) -> _Move:
    if policy.paused or policy.paused_replicas is not None:
        return _Move(current, _at_rest(move.memory), "scaling is paused")
    if policy.pause_scale_up and move.replicas > current:
        return _Move(current, move.memory, f"scaling up to {move.replicas} is paused")
    if policy.pause_scale_down and move.replicas < current:
        return _Move(current, move.memory, f"scaling down to {move.replicas} is paused")
    return move


def _cooled(cooldown: Cooldown, active: bool, blind: bool, now: float) -> Cooldown:
    if active:
        return Cooldown(0.0, now)
    if blind:
        return Cooldown(cooldown.quiet_s)
    elapsed_s = 0.0 if cooldown.polled_at is None else max(0.0, now - cooldown.polled_at)
    # Rounded, so that ten polls 0.1 s apart make a whole second.
    return Cooldown(round(cooldown.quiet_s + elapsed_s, 6), now)


def _at_rest(memory: Memory) -> Memory:
    return replace(memory, cooldown=Cooldown(), trend=None)


def _awake(policy: Autoscaling, replicas: int) -> int:
    return min(max(replicas, policy.min_replicas, 1), policy.max_replicas)
