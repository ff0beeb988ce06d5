"""What the scheduler needs from the world. `stanchion_contracts` has a test suite for each port."""

from collections.abc import Callable, Sequence
from typing import Protocol

from returns.result import Result

from stanchion.scaling.readings import Reading
from stanchion.values.autoscaling import QueueAddress
from stanchion.values.calls import Call, Subscribe
from stanchion.values.reports import Report
from stanchion.values.survey import Survey

Change = tuple[str, bytes | None]
"""A key, which is any text, with its new value; None deletes it."""

KEY_BYTES_MAX = 10_000
VALUE_BYTES_MAX = 900_000
"""The largest key and value that every store takes. Together they fit a ZooKeeper request."""


class StoreError(Exception):
    """The store failed, or leadership is lost or in doubt. Either way the term is over."""


class Term(Protocol):
    """One spell of leadership. Once any method has raised `StoreError`, all but `resign` do."""

    def read(self) -> dict[str, bytes]:
        """Everything in the store."""

    def commit(self, changes: Sequence[Change]) -> None:
        """Apply the changes durably and in order, only while this term holds leadership.

        After a failure the store holds some prefix of them, perhaps none or all.
        """

    def confirm(self) -> None:
        """Ask the store whether this term still leads, and raise if not."""

    def resign(self) -> None:
        """Let another take over at once. Never raises."""


class Store(Protocol):
    """`campaign` and `leader` raise `StoreError` when the store cannot be asked."""

    def campaign(self, address: str, timeout_s: float) -> Term | None:
        """Try for this long to become the leader, which others will know by `address`."""

    def leader(self) -> str | None:
        """The address of the present leader. Safe to call from any thread."""

    def close(self) -> None: ...


class Subscription(Protocol):
    def send(self, call: Call) -> Result[None, str]:
        """Send once and wait for the answer. After a failure the caller closes the subscription."""

    def close(self) -> None:
        """Drop the connection and leave the framework's tasks running. Never raises."""


class Mesos(Protocol):
    def subscribe(self, request: Subscribe, deliver: Callable[[Report], None]) -> Subscription:
        """Return at once, and deliver reports in order from another thread.

        Unless the subscription is closed first, exactly one `Rejected` or `Disconnected` ends
        them. It never subscribes again by itself: when to do so is the core's decision.
        """

    def survey(self) -> Result[Survey, str]:
        """Read the cluster from the leading master, changing nothing."""

    def close(self) -> None: ...


class Queue(Protocol):
    def read(self, address: QueueAddress) -> Reading:
        """Ask the serving node, within a bounded time. Any failure reads as `Unknown`.

        Safe to call from several threads at once.
        """

    def close(self) -> None: ...
