"""The loop on a thread, between a memory store and a Mesos that the test speaks for."""

import time
from concurrent.futures import Future
from threading import Thread

from returns.result import Success

from stanchion import (
    Backlog,
    Files,
    Framework,
    Needs,
    Offer,
    Process,
    Service,
    Site,
    Status,
    TaskState,
)
from stanchion.values.calls import Accept
from stanchion.values.reports import Offers, Subscribed
from stanchion.values.survey import Survey
from stanchion_adapters.runtime.scheduler import Scheduler
from stanchion_adapters.stores.memory import Memory, MemoryStore
from stanchion_contracts.master import agent_resources
from tests.support.scheduler import PATIENCE_S, eventually

FRAMEWORK = Framework("test", "test")
FRAMEWORK_ID = "framework-1"


def service(name="web", **fields):
    return Service(name, Needs.of(cpus=0.1, mem=32), Process(shell="sleep 1000"), **fields)


def in_background(work, *arguments):
    outcome = Future()

    def run():
        try:
            outcome.set_result(work(*arguments))
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    return outcome


class Stream:
    """A subscription. It delivers even after it is closed, as a real one may for a moment."""

    def __init__(self, rig, request, deliver):
        self.rig, self.request, self.deliver = rig, request, deliver
        self.calls, self.closed = [], False

    def send(self, call):
        self.rig.journal.append(type(call).__name__)
        self.calls.append(call)
        return self.rig.on_send(call) or Success(None)

    def close(self):
        self.closed = True

    def sent(self, kind):
        return [call for call in self.calls if isinstance(call, kind)]

    def offer(self, *agents):
        offers = (
            Offer(f"offer-{a}", Site(a, f"host-{a}"), agent_resources(), "test") for a in agents
        )
        self.deliver(Offers(tuple(offers)))

    def run_tasks(self, agent="a1"):
        """Offer an agent, and report what is launched there as running."""
        known = len(self.sent(Accept))
        self.offer(agent)
        (accept,) = eventually(lambda: self.sent(Accept)[known:], "a launch")
        tasks = accept.operations[-1].tasks
        for task in tasks:
            self.deliver(Status(task.id, TaskState.RUNNING, agent, uuid=f"uuid-{task.id}"))
        return tasks


class _JournalledTerm:
    def __init__(self, rig, term):
        self.rig, self.term = rig, term
        self.read, self.resign = term.read, term.resign

    def commit(self, changes):
        self.rig.on_commit(changes)
        self.term.commit(changes)
        self.rig.journal.append(tuple(key for key, _ in changes))

    def confirm(self):
        self.term.confirm()
        self.rig.journal.append("confirm")


class _JournalledStore(MemoryStore):
    def __init__(self, rig):
        super().__init__(rig.memory)
        self.rig = rig

    def campaign(self, address, timeout_s):
        term = super().campaign(address, min(timeout_s, 0.02))
        return term and _JournalledTerm(self.rig, term)


class Rig:
    """It is the scheduler's Mesos and its queue. The `on_` attributes may be set at any time.

    `journal` holds, in order, the keys of each commit, each confirmation, and each call's type.
    """

    def __init__(self, *services, memory=None, address="http://127.0.0.1:1", framework=FRAMEWORK):
        self.memory = memory or Memory()
        self.journal, self.streams = [], []
        self.skipped_s = 0.0
        self.on_send = self.on_commit = lambda _: None
        self.on_survey = lambda: Success(Survey())
        self.on_read = lambda address: Backlog(0)
        files = Files(services, time.time())
        self.scheduler = Scheduler(
            _JournalledStore(self), self, self, framework, files, address, "memory://", self.now
        )

    def __enter__(self):
        self.outcome = in_background(self.scheduler.run)
        return self

    def __exit__(self, *_):
        self.scheduler.stop()
        self.outcome.exception(PATIENCE_S)

    def now(self):
        return time.monotonic() + 1e9 + self.skipped_s

    def subscribe(self, request, deliver):
        self.journal.append("Subscribe")
        self.streams.append(Stream(self, request, deliver))
        return self.streams[-1]

    def survey(self):
        return self.on_survey()

    def read(self, address):
        return self.on_read(address)

    def stream(self, number):
        """Wait for the subscription with this number, from 0."""
        return eventually(lambda: self.streams[number:], f"subscription {number}")[0]

    def subscribed(self, number=0):
        stream = self.stream(number)
        stream.deliver(Subscribed(FRAMEWORK_ID))
        self.until(lambda state: state.link == "subscribed")
        return stream

    def until(self, holds):
        """Wait until this is true of the committed state."""
        return eventually(lambda: (state := self.scheduler.state) and holds(state))

    def submit(self, event):
        return self.scheduler.loop.submit(event)
