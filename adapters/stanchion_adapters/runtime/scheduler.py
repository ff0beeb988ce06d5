"""A scheduler process: campaign, lead for a term, and campaign again."""

import logging
import secrets
import string
from dataclasses import dataclass, field
from threading import Event

from msgspec.structs import replace
from returns.pipeline import is_successful

from stanchion.ports import Mesos, Queue, Store, StoreError, Term
from stanchion.scheduler.effects import Cause, Refusal
from stanchion.scheduler.records import decode_records
from stanchion.scheduler.state import Files, State
from stanchion.scheduler.step import start
from stanchion.values.calls import Framework
from stanchion_adapters.runtime.clock import Clock, SteadyClock
from stanchion_adapters.runtime.loop import Loop, Tallies

CAMPAIGN_S = 0.5
BACKOFF_S_MIN = 0.25
BACKOFF_S_MAX = 8.0
STEADY_AFTER_S = 15.0
ENTROPY_LENGTH = 10

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Scheduler:
    store: Store
    mesos: Mesos
    queue: Queue
    framework: Framework
    files: Files
    address: str
    """What standbys will tell their clients while this process leads."""
    store_name: str = "the store"
    clock: Clock = field(default_factory=SteadyClock)

    def __post_init__(self) -> None:
        self.loop: Loop | None = None
        """The present term's, while this process leads."""
        self.halt: Refusal | None = None
        self.tallies = Tallies()
        self._stopping = Event()
        self._last_subscribed_at: float | None = None
        self._news = ""

    @property
    def state(self) -> State | None:
        """The newest durable state, while this process leads."""
        return loop.committed if (loop := self.loop) else None

    def run(self) -> Refusal | None:
        """Until `stop` is called, or with the reason why it cannot go on. It tears nothing down."""
        backoff_s = 0.0
        while not (self.halt or self._stopping.wait(backoff_s)):
            began = self.clock()
            try:
                self._campaign()
                backoff_s = 0.0
            except StoreError as error:
                steady = self.clock() - began >= STEADY_AFTER_S
                backoff_s = max(BACKOFF_S_MIN, 0 if steady else min(2 * backoff_s, BACKOFF_S_MAX))
                self._tell(logging.WARNING, f"{error}; campaigning again")
        return self.halt

    def stop(self) -> None:
        """Safe to call from any thread."""
        self._stopping.set()
        if loop := self.loop:
            loop.stop()

    def _campaign(self) -> None:
        term = self.store.campaign(self.address, CAMPAIGN_S)
        if term is None:
            if leader := self.store.leader():
                self.files = replace(self.files, taking_over=True)
                later = "; its files wait until it leads" if self.files.services else ""
                self._tell(logging.INFO, f"standing by; the leader is {leader}{later}")
            return
        try:
            self._tell(logging.INFO, f"leading, on {self.store_name}")
            self.tallies["terms", ""] += 1
            self.halt = self._lead(term)
        finally:
            self.loop = None
            term.resign()

    def _lead(self, term: Term) -> Refusal | None:
        records = decode_records(term.read())
        if not is_successful(records):
            lines = (f"{self.store_name}: {damage}" for damage in records.failure())
            return Refusal(Cause.NEEDS_RECOVERY, "\n".join(lines))
        first = start(
            records.unwrap(),
            self.framework,
            self.files,
            self.clock(),
            _entropy(),
            self._last_subscribed_at,
        )
        self.loop = loop = Loop(term, self.mesos, self.queue, self.clock, self.tallies)
        if self._stopping.is_set():
            loop.stop()
        try:
            return loop.run(first)
        finally:
            self._last_subscribed_at = loop.last_subscribed_at

    def _tell(self, level: int, news: str) -> None:
        if news != self._news:
            self._news = news
            log.log(level, news, extra={"topic": "election"})


def _entropy() -> str:
    alphabet = string.ascii_lowercase + string.digits
    return "".join(secrets.choice(alphabet) for _ in range(ENTROPY_LENGTH))
