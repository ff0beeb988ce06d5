"""The lag rule alone: from a NATS Streaming monitoring answer to a number of workers."""

import time

from stanchion import Autoscaling, StanQueue, Trigger, decide_replicas
from stanchion_adapters.queues.answers import read_channelsz

# From GET /streaming/channelsz?channel=orders&subs=1. Retention has dropped the oldest messages.
channelsz = {
    "name": "orders",
    "msgs": 1_000_000,
    "first_seq": 1_752_831,
    "last_seq": 2_752_830,
    "subscriptions": [
        {
            "queue_name": "dur:workers",
            "is_offline": True,
            "last_sent": 2_751_730,
            "pending_count": 0,
        }
    ],
}

reading = read_channelsz(channelsz, durable_name="dur", queue_group="workers")
print(reading)

queue = StanQueue(("http://stan:8222",), "orders", durable_name="dur", queue_group="workers")
policy = Autoscaling((Trigger(queue, lag_per_replica=100),), max_replicas=5)
verdict = decide_replicas(policy, [reading], replicas=0, now=time.monotonic())
print(verdict.reason)
