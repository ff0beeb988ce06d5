"""CPU time of one scaling decision, and of one poll (the fake monitor's share included)."""

import time
import timeit
from functools import partial

from stanchion import Autoscaling, Backlog, JetStreamQueue, StanQueue, Trigger, decide_replicas
from stanchion_adapters.queues.monitors import Monitors
from stanchion_contracts.queues.monitor import FakeMonitor


def report(name, action, number):
    best_s = min(timeit.repeat(action, timer=time.process_time, number=number, repeat=5))
    print(f"{name:<20}{best_s / number * 1e6:>8.0f} µs")


def main():
    with FakeMonitor() as node:
        stan = StanQueue((node.url,), "orders", "dur", "workers")
        policy, readings = Autoscaling((Trigger(stan),)), [Backlog(250)]
        memory = decide_replicas(policy, readings, 0, 0).memory
        report("decision", partial(decide_replicas, policy, readings, 25, 30, memory), 2000)
        jetstream = JetStreamQueue((node.url,), "ORDERS", "workers")
        for name, queue in (("STAN poll", stan), ("JetStream poll", jetstream)):
            node.set_backlog(queue, 250)
            report(name, partial(Monitors().read, queue), 20)


if __name__ == "__main__":
    main()
