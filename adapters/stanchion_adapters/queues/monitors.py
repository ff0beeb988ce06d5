"""The queue port for any kind of address."""

from stanchion.ports import Queue
from stanchion.scaling.readings import Reading
from stanchion.values.autoscaling import JetStreamQueue, QueueAddress, StanQueue
from stanchion_adapters.queues.jetstream import JetStreamMonitor
from stanchion_adapters.queues.polling import TIMEOUT_S
from stanchion_adapters.queues.stan import StanMonitor


class Monitors:
    def __init__(self, timeout_s: float = TIMEOUT_S) -> None:
        self._adapters: dict[type[QueueAddress], Queue] = {
            StanQueue: StanMonitor(timeout_s),
            JetStreamQueue: JetStreamMonitor(timeout_s),
        }

    def read(self, address: QueueAddress) -> Reading:
        return self._adapters[type(address)].read(address)

    def close(self) -> None:
        for adapter in self._adapters.values():
            adapter.close()
