"""The contract of the queue port. Subclass the suite for each kind of address that you serve:

class TestMyAdapter(StanContract):
    def open_queue(self, timeout_s):
        return MyAdapter(timeout_s)
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Thread
from typing import Final

import pytest

from stanchion.ports import Queue
from stanchion.scaling.readings import Backlog, Reading, Unknown
from stanchion.values.autoscaling import JetStreamQueue, QueueAddress, StanQueue
from stanchion_contracts.queues.monitor import FakeMonitor, Role

_PAGES: Final = ("/streaming/channelsz", "/jsz")


class QueueContract(ABC):
    patience_s = 30.0
    """How long a read may take before the suite decides that it never ends."""

    @abstractmethod
    def open_queue(self, timeout_s: float) -> Queue:
        """The adapter, set to give up on a read after about this long."""

    @abstractmethod
    def address(self, *monitors: str, name: str = "orders", group: str = "workers") -> QueueAddress:
        """The address of a subscription called `group` to a queue called `name`."""

    @pytest.fixture
    def queue(self) -> Iterator[Queue]:
        with closing(self.open_queue(self.patience_s)) as queue:
            yield queue

    @pytest.fixture
    def node(self) -> Iterator[FakeMonitor]:
        with FakeMonitor() as monitor:
            yield monitor

    def test_lag_is_undelivered_plus_unacknowledged(self, queue: Queue, node: FakeMonitor) -> None:
        address = self.address(node.url)
        node.set_backlog(address, undelivered=20, unacknowledged=5)
        assert queue.read(address) == Backlog(25, last_sequence=25, position=5)

    def test_each_read_is_fresh(self, queue: Queue, node: FakeMonitor) -> None:
        address = self.address(node.url)
        for lag in (7, 0, 300):
            node.set_backlog(address, lag)
            assert _lag(queue.read(address)) == lag

    def test_other_subscriptions_do_not_count(self, queue: Queue, node: FakeMonitor) -> None:
        node.set_backlog(self.address(node.url, group="workers2"), 90, 10)
        node.set_backlog(self.address(node.url), 3)
        assert _lag(queue.read(self.address(node.url))) == 3

    def test_without_a_subscription_lag_is_what_is_retained(
        self, queue: Queue, node: FakeMonitor
    ) -> None:
        address = self.address(node.url)
        node.set_unsubscribed(address, retained=10, last_sequence=1_000_000)
        assert queue.read(address) == Backlog(10, subscribed=False, last_sequence=1_000_000)

    def test_a_queue_that_does_not_exist_yet_is_empty(
        self, queue: Queue, node: FakeMonitor
    ) -> None:
        assert queue.read(self.address(node.url)) == Backlog(0, subscribed=False)

    def test_odd_names_stay_text(self, queue: Queue, node: FakeMonitor) -> None:
        address = self.address(node.url, name="é+x&subs=0%41#?", group="a+b&c")
        node.set_backlog(address, 5)
        assert _lag(queue.read(address)) == 5

    @pytest.mark.parametrize("role", [Role.FOLLOWER, Role.STANDBY])
    def test_the_role_is_checked_on_every_read(
        self, queue: Queue, node: FakeMonitor, role: Role
    ) -> None:
        address = self.address(node.url)
        node.set_backlog(address, 5)
        node.role = Role.LEADER
        assert _lag(queue.read(address)) == 5
        node.role = role
        assert isinstance(queue.read(address), Unknown)

    def test_the_leader_is_found_among_the_monitors(self, queue: Queue, node: FakeMonitor) -> None:
        with FakeMonitor() as dead, FakeMonitor() as other:
            dead.down = True
            address = self.address(dead.url, node.url, other.url)
            for lag, leader, follower in ((4, other, node), (9, node, other)):
                leader.role, follower.role = Role.LEADER, Role.FOLLOWER
                leader.set_backlog(address, lag)
                follower.set_backlog(address, 50)
                assert _lag(queue.read(address)) == lag

    def test_an_outage_is_unknown_for_one_cause_until_it_ends(
        self, queue: Queue, node: FakeMonitor
    ) -> None:
        address = self.address(node.url)
        node.set_backlog(address, 5)
        node.down = True
        first = queue.read(address)
        assert isinstance(first, Unknown)
        assert queue.read(address) == first
        node.down = False
        assert _lag(queue.read(address)) == 5

    @pytest.mark.parametrize(
        ("status", "body"),
        [(404, "404 page not found\n"), (500, ""), (200, "<html>"), (200, "{}"), (200, "[]")],
    )
    def test_a_bad_answer_is_unknown(
        self, queue: Queue, node: FakeMonitor, status: int, body: str
    ) -> None:
        for path in _PAGES:
            node.set_page(path, body, status)
        assert isinstance(queue.read(self.address(node.url)), Unknown)

    @pytest.mark.parametrize(("delay_s", "byte_delay_s"), [(3600, 0), (0, 0.1)])
    def test_a_slow_node_is_given_up(
        self, node: FakeMonitor, delay_s: float, byte_delay_s: float
    ) -> None:
        node.delay_s, node.byte_delay_s = delay_s, byte_delay_s
        for path in _PAGES:
            node.set_page(path, " " * 100_000)
        readings: list[Reading] = []
        with closing(self.open_queue(0.3)) as queue:
            address = self.address(node.url)
            reader = Thread(target=lambda: readings.append(queue.read(address)), daemon=True)
            reader.start()
            reader.join(self.patience_s)
            assert [type(reading) for reading in readings] == [Unknown]

    def test_a_password_is_sent_but_never_told(self, queue: Queue, node: FakeMonitor) -> None:
        node.down = True
        reading = queue.read(self.address(node.url.replace("//", "//ops:hunter2@")))
        assert isinstance(reading, Unknown)
        assert "hunter2" not in reading.cause
        assert node.requests[0].authorization == "Basic b3BzOmh1bnRlcjI="

    def test_threads_can_read_at_once(self, queue: Queue, node: FakeMonitor) -> None:
        addresses = [self.address(node.url, name=f"orders{lag}") for lag in range(16)]
        for lag, address in enumerate(addresses):
            node.set_backlog(address, lag)
        with ThreadPoolExecutor(8) as threads:
            assert [_lag(r) for r in threads.map(queue.read, addresses)] == list(range(16))


class StanContract(QueueContract):
    def address(self, *monitors: str, name: str = "orders", group: str = "workers") -> QueueAddress:
        return StanQueue(monitors, name, durable_name="durable", queue_group=group)


class JetStreamContract(QueueContract):
    def address(self, *monitors: str, name: str = "orders", group: str = "workers") -> QueueAddress:
        return JetStreamQueue(monitors, name, consumer=group)


def _lag(reading: Reading) -> int:
    assert isinstance(reading, Backlog), reading
    return reading.lag
