"""How a service's count follows its queue, poll by poll."""

import pytest

from stanchion.scaling.readings import Backlog, Unknown
from stanchion.scaling.replicas import Memory, bounded_replicas, decide_replicas
from stanchion.scaling.stan import StanChannel, StanMember, stan_backlog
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

ORDERS = Trigger(StanQueue(("http://stan:8222",), "orders", "dur", "workers"), 100)
REFUNDS = Trigger(StanQueue(("http://stan:8222",), "refunds", "dur", "workers"), 10)
FLEETING = Trigger(StanQueue(("http://stan:8222",), "orders", queue_group="workers"), 100)
DOWN = Unknown("connection refused")
AT_ONCE = Pace(window_s=0)


class Workers:
    """A service polled every 10 s. A number stands for a backlog of that size."""

    def __init__(self, replicas=0, triggers=(ORDERS,), **options):
        usual = {"max_replicas": 5, "poll_interval_s": 10, "cooldown_s": 30}
        self.policy = Autoscaling(triggers, **usual | options)
        self.replicas, self.memory, self.now = replicas, Memory(), 0

    def poll(self, *readings):
        self.now += 10
        readings = [Backlog(each) if isinstance(each, int) else each for each in readings]
        verdict = decide_replicas(self.policy, readings, self.replicas, self.now, self.memory)
        self.replicas, self.memory = verdict.replicas, verdict.memory
        return verdict

    def counts(self, *readings):
        return [self.poll(reading).replicas for reading in readings]

    def restart_scheduler(self):
        self.memory = Memory()


def channel(msgs, last_seq, *members):
    """Each member is its `last_sent` and its `pending_count`."""
    listed = tuple(StanMember(*member, queue_name="dur:workers") for member in members)
    return stan_backlog(
        StanChannel(msgs, last_seq, listed), durable_name="dur", queue_group="workers"
    )


@pytest.mark.parametrize(
    ("reading", "lag", "replicas"),
    [
        pytest.param(channel(500, 0), 500, 1, id="no subscription yet"),
        pytest.param(channel(1_000_000, 2_752_830, (2_751_730, 0)), 1100, 5, id="truncated"),
        pytest.param(
            channel(653_382, 653_382, (653_382, 0), *[(653_000, 110)] * 5), 550, 5, id="all sent"
        ),
    ],
)
def test_workers_wake_from_zero_and_sleep_a_cooldown_after_the_last_activity(
    reading, lag, replicas
):
    workers = Workers()
    verdict = workers.poll(reading)
    assert (verdict.lag, verdict.active, verdict.replicas) == (lag, True, replicas)
    done = channel(0, 3_000_000, (3_000_000, 0))
    assert workers.counts(done, done, done) == [replicas, replicas, 0]


def test_an_unreachable_monitor_holds_the_count_and_does_not_run_the_cooldown():
    workers = Workers(scale_down=AT_ONCE)
    assert workers.counts(300, *[DOWN] * 50) == [3] * 51
    assert workers.counts(0, 0, 0, 0) == [1, 1, 1, 0]


def test_a_flaky_monitor_only_delays_the_cooldown():
    assert Workers().counts(100, 0, DOWN, 0, 0, DOWN, 0, 0) == [1] * 7 + [0]


def test_unknown_wakes_nothing_and_warns_in_the_same_words():
    workers = Workers()
    first, second = workers.poll(DOWN), workers.poll(DOWN)
    assert (first.replicas, first.lag, first.active) == (0, None, False)
    assert first.warning == second.warning == "the lag of 'orders' is unknown: connection refused"
    assert workers.poll(0).warning is None


def test_one_unacknowledged_message_wakes_a_worker_and_keeps_it():
    assert Workers().counts(*[channel(50, 50, (50, 0), (49, 1))] * 10) == [1] * 10


def test_a_missing_subscription_gets_one_worker_and_then_a_warning():
    workers = Workers(triggers=(Trigger(ORDERS.queue, lag_per_replica=1),))
    verdicts = [workers.poll(channel(10, 1_000_000)) for _ in range(6)]
    assert {(verdict.lag, verdict.replicas) for verdict in verdicts} == {(10, 1)}
    assert [bool(verdict.warning) for verdict in verdicts] == [False] * 3 + [True] * 3
    assert "no subscription has appeared on 'orders'" in verdicts[-1].warning


def test_a_long_history_with_nothing_retained_wakes_nothing():
    assert Workers().counts(channel(0, 1_000_000)) == [0]


def test_a_newcomer_at_zero_does_not_hide_the_groups_position():
    assert channel(5000, 5000, (0, 0), (5000, 0)).lag == 0


def test_a_position_that_moves_backwards_is_distrusted_for_a_few_polls():
    caught_up, forgetful = channel(5000, 5000, (5000, 0)), channel(5000, 5000, (0, 0))
    workers = Workers()
    assert workers.counts(caught_up, forgetful, forgetful, caught_up) == [0, 0, 0, 0]
    assert "moved backwards from 5000" in workers.poll(forgetful).warning
    assert workers.counts(forgetful, forgetful, forgetful) == [0, 0, 5]


def test_a_channel_created_anew_is_believed_at_once():
    assert Workers().counts(channel(5000, 5000, (5000, 0)), channel(200, 200, (0, 0))) == [0, 2]


def test_one_queues_position_is_not_held_against_another():
    workers = Workers()
    workers.poll(Backlog(0, last_sequence=50, position=50))
    workers.policy = Workers(triggers=(REFUNDS,)).policy
    assert workers.counts(Backlog(40, last_sequence=60, position=20)) == [4]


def test_a_group_created_anew_is_believed_at_once():
    readings = channel(300, 300, (300, 0)), channel(300, 300), channel(300, 300, (0, 0))
    assert Workers().counts(*readings) == [0, 1, 3]


def test_a_group_that_vanished_with_its_workers_wakes_only_for_new_messages():
    def gone(last_sequence):
        return Backlog(last_sequence, subscribed=False, last_sequence=last_sequence)

    workers = Workers(triggers=(FLEETING,))
    caught_up = Backlog(0, last_sequence=50, position=50)
    assert workers.counts(gone(50), caught_up, caught_up, caught_up) == [1, 1, 1, 0]
    assert workers.counts(gone(50), DOWN, gone(50)) == [0, 0, 0]
    assert workers.poll(gone(52)).lag == 2
    assert workers.counts(*[gone(52)] * 5) == [1] * 5


def test_a_restart_neither_drops_workers_nor_cuts_the_cooldown_short():
    workers = Workers()
    assert workers.counts(500, 0, 0) == [5, 5, 5]
    workers.restart_scheduler()
    assert workers.counts(0, 0, 0, 0) == [5, 5, 5, 0]


def test_a_restart_starts_the_stabilisation_window_again():
    workers = Workers(scale_down=Pace(window_s=20))
    assert workers.counts(500, 100, 100) == [5, 5, 5]
    workers.restart_scheduler()
    assert workers.counts(100, 100, 100) == [5, 5, 1]


def test_the_initial_cooldown_lasts_until_the_first_activity():
    assert Workers(2, initial_cooldown_s=50).counts(*[0] * 6) == [2] * 5 + [0]
    assert Workers(2, initial_cooldown_s=50).counts(200, 0, 0, 0) == [2, 2, 2, 0]


def test_only_a_lag_above_the_activation_threshold_is_activity():
    workers = Workers(triggers=(Trigger(ORDERS.queue, 100, activation_lag=20),))
    assert workers.counts(20, 21, 20, 20, 20) == [0, 1, 1, 1, 0]


def test_an_idle_count_sits_below_the_minimum():
    workers = Workers(idle_replicas=1, min_replicas=3)
    assert workers.counts(0, 5, 0, 0, 0) == [1, 3, 3, 3, 1]


def test_without_an_idle_count_the_minimum_holds():
    assert Workers(min_replicas=2, scale_down=AT_ONCE).counts(DOWN, 400, 0) == [2, 4, 2]


def test_the_trigger_that_asks_for_most_wins():
    verdict = Workers(triggers=(ORDERS, REFUNDS)).poll(200, 40)
    assert (verdict.replicas, verdict.lag) == (4, 40)


def test_with_one_trigger_unknown_the_count_may_rise_but_not_fall():
    workers = Workers(triggers=(ORDERS, REFUNDS), scale_down=AT_ONCE)
    counts = [workers.poll(DOWN, lag).replicas for lag in (0, 1, 30, 10, 0, 0, 0, 0)]
    assert counts == [0, 1, 3, 3, 3, 3, 3, 3]


@pytest.mark.parametrize(
    ("behavior", "from_none", "from_one", "from_five"),
    [
        (FallbackBehavior.STATIC, 3, 3, 3),
        (FallbackBehavior.CURRENT, 0, 1, 5),
        (FallbackBehavior.CURRENT_IF_HIGHER, 3, 3, 5),
        (FallbackBehavior.CURRENT_IF_LOWER, 0, 1, 3),
    ],
)
def test_the_fallback_applies_once_failures_exceed_its_threshold(
    behavior, from_none, from_one, from_five
):
    for before, after in ((0, from_none), (1, from_one), (5, from_five)):
        workers = Workers(before, fallback=Fallback(3, 2, behavior), scale_down=AT_ONCE)
        assert workers.counts(*[DOWN] * 9) == [before] * 2 + [after] * 7


def test_one_answer_resets_the_count_of_failures():
    assert Workers(fallback=Fallback(3, 1)).counts(DOWN, 0, DOWN, DOWN) == [0, 0, 0, 3]


def test_a_fallback_of_zero_goes_idle_after_the_cooldown():
    assert Workers(fallback=Fallback(0, 0)).counts(200, DOWN, DOWN, DOWN) == [2, 2, 2, 0]


@pytest.mark.parametrize(
    ("pause", "counts"),
    [
        ({"paused": True}, [2, 2, 2, 2, 2]),
        ({"paused_replicas": 9}, [9, 9, 9, 9, 9]),
        ({"pause_scale_up": True}, [2, 1, 1, 0, 0]),
        ({"pause_scale_down": True}, [4, 4, 4, 4, 4]),
        ({"force_active": True}, [4, 1, 1, 1, 1]),
    ],
)
def test_pauses(pause, counts):
    assert Workers(2, scale_down=AT_ONCE, **pause).counts(400, 0, 0, 0, 100) == counts


def test_a_lag_within_tolerance_keeps_the_count():
    assert Workers(4).counts(440, 441) == [4, 5]
    assert Workers(4, tolerance=0).counts(400, 401) == [4, 5]


def test_by_default_a_busy_service_shrinks_after_five_minutes():
    assert Workers().counts(500, *[100] * 31) == [5] * 31 + [1]


def test_scaling_down_follows_the_highest_count_in_the_window():
    workers = Workers(scale_down=Pace(window_s=20))
    assert workers.counts(500, 200, 300, 100, 100, 100) == [5, 5, 5, 3, 3, 1]


def test_a_window_up_passes_over_a_spike_but_does_not_delay_waking():
    workers = Workers(scale_up=Pace(window_s=20))
    assert workers.counts(500, 100, 300, 400, 500, 500) == [1, 1, 1, 1, 3, 4]


@pytest.mark.parametrize(
    ("select", "counts"),
    [
        (Select.MAX, [5, 5, 10, 10, 20]),
        (Select.MIN, [2, 2, 4, 4, 8]),
        (Select.DISABLED, [1, 1, 1, 1, 1]),
    ],
)
def test_rate_limits_up(select, counts):
    limits = RateLimit(4, period_s=15), RateLimit(100, period_s=15, unit=RateUnit.PERCENT)
    workers = Workers(max_replicas=100, scale_up=Pace(limits=limits, select=select))
    assert workers.counts(*[10_000] * 5) == counts


def test_a_rate_limit_down_does_not_delay_going_idle():
    halving = Pace(window_s=0, limits=(RateLimit(50, 10, RateUnit.PERCENT),))
    workers = Workers(41, max_replicas=100, scale_down=halving)
    assert workers.counts(1, 0, 0, 0) == [20, 10, 5, 0]


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ({}, [0, 1, 2, 5]),
        ({"min_replicas": 2}, [2, 2, 2, 5]),
        ({"min_replicas": 3, "idle_replicas": 1}, [1, 1, 3, 5]),
        ({"paused": True}, [0, 1, 2, 9]),
        ({"paused_replicas": 7}, [7, 7, 7, 7]),
    ],
)
def test_a_new_definition_bounds_the_count_before_any_poll(options, counts):
    assert [bounded_replicas(Workers(**options).policy, n) for n in (0, 1, 2, 9)] == counts


@pytest.mark.parametrize(
    ("replicas", "options", "reading"),
    [(0, {}, 0), (3, {}, DOWN), (3, {"min_replicas": 1}, 300), (3, {"paused": True}, 900)],
)
def test_memory_stays_the_same_while_nothing_happens(replicas, options, reading):
    workers = Workers(replicas, **options)
    assert len({workers.poll(reading).memory for _ in range(5)}) == 1


def test_reasons_give_the_figures():
    workers = Workers()
    assert [workers.poll(reading).reason for reading in (1100, DOWN, 0)] == [
        "5 replicas: 'orders' has lag 1100 at 100 per replica; 11 would be over the maximum",
        "5 replicas: the lag of 'orders' is unknown: connection refused; the count is held",
        "5 replicas: 'orders' has lag 0 at 100 per replica; "
        "the stabilisation window holds back 1; idle in 30 s",
    ]


def test_a_queue_that_may_be_misspelt_earns_a_warning():
    assert "check its name" in Workers().poll(Backlog(0, subscribed=False)).warning
    assert Workers().poll(Backlog(0, subscribed=False, last_sequence=7)).warning is None
