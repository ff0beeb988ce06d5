"""The adapters keep the queue contract, and adapters with known faults do not."""

import httpx
import pytest
from msgspec.structs import replace

from stanchion.scaling.readings import Backlog, Unknown
from stanchion_adapters.queues.answers import read_channelsz
from stanchion_adapters.queues.monitors import Monitors
from stanchion_contracts.queues.monitor import FakeMonitor, Role
from stanchion_contracts.suites.queue import JetStreamContract, StanContract


class TestStan(StanContract):
    def open_queue(self, timeout_s):
        return Monitors(timeout_s)


class TestJetStream(JetStreamContract):
    def open_queue(self, timeout_s):
        return Monitors(timeout_s)


class FailureIsEmpty(Monitors):
    def read(self, address):
        reading = super().read(address)
        return Backlog(0) if isinstance(reading, Unknown) else reading


class IgnoresUnacknowledged(Monitors):
    def read(self, address):
        reading = super().read(address)
        return replace(reading, lag=reading.last_sequence - reading.position)


class AsksOnlyTheFirstNode(Monitors):
    def read(self, address):
        return super().read(replace(address, monitors=address.monitors[:1]))


class TellsTheUrl(Monitors):
    def read(self, address):
        return Unknown(f"{address.monitors[0]}: {super().read(address).cause}")


class Naive(Monitors):
    """Pastes the subject into the URL, believes any node, and times only single reads."""

    def read(self, address):
        url = f"{address.monitors[0]}/streaming/channelsz?channel={address.subject}&subs=1"
        try:
            page = httpx.get(url, timeout=10, trust_env=False).json()
        except (httpx.HTTPError, ValueError):
            return Unknown("no answer")
        return read_channelsz(
            page, durable_name=address.durable_name, queue_group=address.queue_group
        )


@pytest.mark.parametrize(
    ("adapter", "test", "arguments"),
    [
        (FailureIsEmpty, "test_an_outage_is_unknown_for_one_cause_until_it_ends", ()),
        (FailureIsEmpty, "test_a_bad_answer_is_unknown", (404, "404 page not found\n")),
        (IgnoresUnacknowledged, "test_lag_is_undelivered_plus_unacknowledged", ()),
        (IgnoresUnacknowledged, "test_without_a_subscription_lag_is_what_is_retained", ()),
        (AsksOnlyTheFirstNode, "test_the_leader_is_found_among_the_monitors", ()),
        (TellsTheUrl, "test_a_password_is_sent_but_never_told", ()),
        (Naive, "test_odd_names_stay_text", ()),
        (Naive, "test_the_role_is_checked_on_every_read", (Role.FOLLOWER,)),
    ],
)
def test_the_suite_fails_a_broken_adapter(adapter, test, arguments):
    with FakeMonitor() as node, pytest.raises(AssertionError):
        getattr(TestStan(), test)(adapter(), node, *arguments)


def test_the_suite_fails_an_adapter_that_waits_for_a_trickle():
    class Suite(StanContract):
        patience_s = 1.0

        def open_queue(self, timeout_s):
            return Naive()

    with FakeMonitor() as node, pytest.raises(AssertionError):
        Suite().test_a_slow_node_is_given_up(node, delay_s=0, byte_delay_s=0.1)
