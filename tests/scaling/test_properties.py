"""What holds for any policy and any run of readings."""

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from stanchion.scaling.readings import Backlog, Unknown
from stanchion.scaling.replicas import Memory, bounded_replicas, decide_replicas
from stanchion.scaling.stan import StanChannel, StanMember, stan_backlog
from stanchion.scaling.validation import policy_problems
from stanchion.values.autoscaling import (
    Autoscaling,
    Fallback,
    FallbackBehavior,
    Pace,
    RateLimit,
    RateUnit,
    Select,
    StanQueue,
    Trigger,
)

QUEUE = StanQueue(("http://stan:8222",), "orders", "dur", "workers")
sizes = st.integers(0, 200)
seconds = st.sampled_from([0, 10, 25, 60])
limits = st.builds(RateLimit, st.integers(1, 60), st.integers(1, 60), st.sampled_from(RateUnit))
paces = st.builds(Pace, seconds, st.lists(limits, max_size=2).map(tuple), st.sampled_from(Select))
fallbacks = st.builds(Fallback, sizes, st.integers(0, 2), st.sampled_from(FallbackBehavior))
backlogs = st.builds(Backlog, st.just(0) | sizes, st.booleans(), sizes, sizes)
runs = st.lists(st.just(Unknown("down")) | backlogs, min_size=5, max_size=30)
lag_runs = st.lists(st.just(0) | sizes, min_size=5, max_size=30)


@st.composite
def policies(draw):
    least = draw(st.integers(0, 3))
    policy = Autoscaling(
        (Trigger(QUEUE, draw(st.integers(1, 30)), draw(st.integers(0, 20))),),
        min_replicas=least,
        max_replicas=draw(st.integers(max(least, 1), 20)),
        idle_replicas=draw(st.sampled_from([None, *range(least)])),
        cooldown_s=draw(seconds),
        initial_cooldown_s=draw(seconds),
        scale_up=draw(paces),
        scale_down=draw(paces),
    )
    assert not list(policy_problems(policy))
    return policy


def polls(policy, replicas, readings):
    """The time, the count before and the verdict of each poll."""
    replicas, memory = bounded_replicas(policy, replicas), Memory()
    for index, reading in enumerate(readings):
        verdict = decide_replicas(policy, [reading], replicas, index * 10, memory)
        yield index * 10, replicas, verdict
        replicas, memory = verdict.replicas, verdict.memory


@given(sizes, sizes, st.lists(st.builds(StanMember, sizes, sizes, st.sampled_from("ab"))))
def test_lag_stays_within_what_is_retained_whatever_the_members_order(msgs, last_seq, members):
    reading = stan_backlog(StanChannel(msgs, last_seq, tuple(members)), queue_group="a")
    assert 0 <= reading.lag <= msgs
    reordered = StanChannel(msgs, last_seq, tuple(reversed(members)))
    assert stan_backlog(reordered, queue_group="a") == reading


@given(policies(), st.none() | fallbacks, sizes, runs)
def test_the_count_stays_in_bounds_and_activity_keeps_a_worker(policy, fallback, start, readings):
    policy = replace(policy, fallback=fallback)
    for _, _, verdict in polls(policy, start, readings):
        assert verdict.replicas == bounded_replicas(policy, verdict.replicas)
        if (verdict.lag or 0) > policy.triggers[0].activation_lag:
            assert verdict.replicas >= max(1, policy.min_replicas)


@given(policies(), sizes, runs)
def test_unknown_never_changes_the_count(policy, start, readings):
    for _, before, verdict in polls(policy, start, readings):
        assert verdict.lag is not None or verdict.replicas == before


@given(policies(), sizes, runs)
def test_going_idle_takes_a_whole_cooldown_of_answers(policy, start, readings):
    quiet_s, answered = 0, False
    for _, before, verdict in polls(policy, start, readings):
        known = verdict.lag is not None
        quiet_s = 0 if verdict.active else quiet_s + 10 * (known and answered)
        answered = known
        if verdict.replicas < max(1, policy.min_replicas) <= before:
            assert quiet_s >= policy.cooldown_s


@given(policies(), sizes, st.lists(backlogs, min_size=1, max_size=7))
def test_a_new_scheduler_drops_no_worker_before_its_waits_are_over(policy, start, readings):
    for now, before, verdict in polls(policy, start, readings):
        if now < min(policy.cooldown_s, policy.scale_down.window_s):
            assert verdict.replicas >= before


@given(seconds, seconds, st.integers(1, 20), lag_runs)
def test_windows_agree_with_keeping_every_recommendation(up_s, down_s, start, lags):
    policy = Autoscaling(
        (Trigger(QUEUE),), 1, 20, tolerance=0, scale_up=Pace(up_s), scale_down=Pace(down_s)
    )
    wanted = [start, *(max(1, (lag + 9) // 10) for lag in lags)]
    for now, before, verdict in polls(policy, start, map(Backlog, lags)):
        latest = now // 10 + 1
        up, down = (
            [wanted[latest], *(wanted[i] for i in range(latest) if now - i * 10 < window_s)]
            for window_s in (up_s, down_s)
        )
        assert verdict.replicas == min(max(before, min(up)), max(down))


@given(st.integers(1, 3), st.integers(1, 60), lag_runs)
def test_no_period_sees_more_change_than_its_limit(amount, period_s, lags):
    pace = Pace(0, (RateLimit(amount, period_s),))
    policy = Autoscaling((Trigger(QUEUE),), 1, 20, scale_up=pace, scale_down=pace)
    counts = {}
    for now, before, verdict in polls(policy, 10, map(Backlog, lags)):
        counts[now] = before
        at_period_start = next(count for then, count in counts.items() if now - then < period_s)
        if verdict.replicas > before:
            assert verdict.replicas <= at_period_start + amount
        if verdict.replicas < before:
            assert verdict.replicas >= at_period_start - amount


@given(policies(), sizes, runs)
def test_an_emptied_queue_ends_at_the_idle_count_with_a_settled_memory(policy, start, readings):
    policy = replace(policy, scale_down=replace(policy.scale_down, limits=(), select=Select.MAX))
    *_, (_, _, before_last), (_, _, last) = polls(policy, start, readings + [Backlog(0)] * 20)
    assert last.replicas == bounded_replicas(policy, 0)
    assert last.memory == before_last.memory
