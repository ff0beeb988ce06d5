"""One policy's lag, with no scheduler."""

import time
from threading import Lock

from stanchion.ports import Queue
from stanchion.scaling.replicas import Memory, Verdict, decide_replicas
from stanchion.values.autoscaling import Autoscaling
from stanchion_adapters.api.messages import Lag


class Gauge:
    """Decides as if starting from zero, but remembers the queues' positions between readings."""

    def __init__(self, policy: Autoscaling, queue: Queue) -> None:
        self._policy = policy
        self._queue = queue
        self._memory = Memory()
        self._lock = Lock()

    def read(self) -> Verdict:
        with self._lock:
            readings = [self._queue.read(trigger.queue) for trigger in self._policy.triggers]
            verdict = decide_replicas(self._policy, readings, 0, time.time(), self._memory)
            self._memory = Memory(verdict.memory.triggers, verdict.memory.watches)
            return verdict


def lag_of(verdict: Verdict) -> Lag:
    return Lag(verdict.lag, verdict.active, verdict.replicas)
