import math

import pytest
from msgspec.structs import replace

from stanchion.scaling.validation import policy_problems
from stanchion.values.autoscaling import (
    Autoscaling,
    Fallback,
    JetStreamQueue,
    Pace,
    RateLimit,
    StanQueue,
    TlsFiles,
    Trigger,
)

STAN = StanQueue(("http://stan:8222",), "orders", "dur", "workers")


def problems(queue=STAN, **options):
    return dict(policy_problems(replace(Autoscaling((Trigger(queue),)), **options)))


@pytest.mark.parametrize(
    "monitor", ["http://stan", "https://ops:p%2Fw@stan.example:8222/nats/", "http://[::1]:8222"]
)
def test_a_plain_policy_has_no_problem(monitor):
    assert problems(replace(STAN, monitors=(monitor,), subject="commandes.é+*")) == {}


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"triggers": ()}, "triggers"),
        ({"triggers": (Trigger(STAN),) * 33}, "triggers"),
        ({"triggers": (Trigger(STAN), Trigger(STAN, 0))}, "triggers[1].lag_per_replica"),
        ({"triggers": (Trigger(STAN, 10**400),)}, "triggers[0].lag_per_replica"),
        ({"triggers": (Trigger(STAN, 1, -1),)}, "triggers[0].activation_lag"),
        ({"min_replicas": 101}, "min_replicas"),
        ({"max_replicas": 0}, "max_replicas"),
        ({"idle_replicas": 1, "min_replicas": 1}, "idle_replicas"),
        ({"paused_replicas": -1}, "paused_replicas"),
        ({"poll_interval_s": 0}, "poll_interval_s"),
        ({"cooldown_s": math.nan}, "cooldown_s"),
        ({"initial_cooldown_s": math.inf}, "initial_cooldown_s"),
        ({"tolerance": 1}, "tolerance"),
        ({"fallback": Fallback(-1)}, "fallback.replicas"),
        ({"scale_up": Pace(-1)}, "scale_up.window_s"),
        ({"scale_down": Pace(limits=(RateLimit(0, 60),))}, "scale_down.limits[0].amount"),
    ],
)
def test_a_faulty_field_is_named(options, field):
    assert list(problems(**options)) == [field]


@pytest.mark.parametrize(
    ("queue", "field"),
    [
        (replace(STAN, monitors=()), "monitors"),
        (replace(STAN, monitors=("stan:8222",)), "monitors[0]"),
        (replace(STAN, monitors=("http://ops:hunter2@stan:70000",)), "monitors[0]"),
        (replace(STAN, monitors=("http://ops:12/hunter2@stan",)), "monitors[0]"),
        (replace(STAN, tls=TlsFiles(ca_file="ca.pem")), "monitors[0]"),
        (replace(STAN, tls=TlsFiles(key_file="key.pem")), "tls.cert_file"),
        (replace(STAN, subject=""), "subject"),
        (replace(STAN, subject="orders.>"), "subject"),
        (replace(STAN, durable_name=None, queue_group=None), "queue_group"),
        (replace(STAN, durable_name="a:b"), "durable_name"),
        (JetStreamQueue(STAN.monitors, "ORDERS", ""), "consumer"),
    ],
)
def test_a_faulty_address_is_named_without_its_password(queue, field):
    found = problems(queue)
    assert list(found) == [f"triggers[0].queue.{field}"]
    assert "hunter2" not in str(found)
