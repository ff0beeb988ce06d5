"""The real step function, a store of bytes and the Mesos model, joined in virtual time."""

from collections import deque

from msgspec.structs import replace

from stanchion import (
    Backlog,
    Check,
    Files,
    Framework,
    Needs,
    Probe,
    Process,
    Service,
    Volume,
    decode_records,
    milli,
    start,
    step,
)
from stanchion.scheduler import views
from stanchion.scheduler.effects import Look
from stanchion.scheduler.events import Polled, Surveyed, Tick
from stanchion.scheduler.explanations import explain
from stanchion.values.calls import Accept, Launch, Subscribe
from stanchion.values.names import parse_task_id
from stanchion.values.reports import Disconnected, Offers
from stanchion_contracts import master
from stanchion_contracts.master import Life

FRAMEWORK = Framework("shop", "shop", "ops", failover_timeout_s=60)
CHECK = Check(Probe.COMMAND, "true")


def web(instances=3, command="serve", cpus=0.5, name="web", **fields):
    needs = Needs.of(cpus=cpus, mem=128, ports=1)
    return Service(name, needs, Process(command, health=CHECK), instances, **fields)


def database(instances=1, command="store", cpus=1, size=1000, name="db", **fields):
    fields.setdefault("volumes", [Volume("data", milli(size))])
    needs = Needs.of(cpus=cpus, mem=512, ports=1, volumes=fields.pop("volumes"))
    return Service(name, needs, Process(command, readiness=CHECK), instances, **fields)


class Scenario:
    """Unless told otherwise, tasks start, pass their checks and die as soon as they can."""

    def __init__(self, *services, agents=2, framework=FRAMEWORK, started=True):
        self.cluster = master.cluster(agents)
        self.framework, self.services = framework, services
        self.store, self.now = {}, 1000.0
        self.state = self.stream = self.halt = None
        self.inbox, self.calls, self.notes = deque(), [], []
        self.terms = self.streams = 0
        self.reading = Backlog(0)
        self.stuck = lambda task: False
        """Picks the tasks that do not move on by themselves."""
        self.loses = lambda call: False
        """Picks the calls that the master answers with success, and then loses."""
        self.always = lambda: None
        """Asserts what must hold after every change to the cluster."""
        if started:
            self.start()

    # What people and faults do.

    def start(self, *services, settle=True):
        self.crash()
        self.services, self.terms, self.halt = services or self.services, self.terms + 1, None
        records = decode_records(self.store).unwrap()
        files = Files(self.services, self.now)
        self._carry_out(start(records, self.framework, files, self.now, f"t{self.terms}"))
        if settle:
            self.wait(3)

    def crash(self):
        if self.stream:
            self.cluster = master.disconnect(self.cluster, self.stream).state
        self.state = self.stream = None
        self.inbox.clear()

    def order(self, command):
        decision = step(self.state, command, self.now)
        self._carry_out(decision)
        self.wait(1)
        return decision.refusal

    def tell(self, event):
        self.inbox.append(event)
        self.wait(0)

    def mesos(self, transition, *arguments):
        self._mesos(transition, *arguments)
        self.wait(0)

    def wait(self, seconds):
        """Filters are let run out every 30 s, the longest that the scheduler asks for."""
        end = self.now + seconds
        self._run()
        while self.now < end:
            expiry = (self.now // 30 + 1) * 30
            wake_at = self.state and self.state.alarms.earliest
            self.now = min(end, expiry, max(self.now, wake_at or end))
            if self.now == expiry:
                for agent in self.cluster.agents:
                    self._mesos(master.expire_filters, agent)
            self.inbox.append(Tick())
            self._run()

    # What can be seen.

    def alive(self, service=None):
        """The IDs of the tasks whose processes exist."""
        ids = (ref.id for ref, _ in self.cluster.alive())
        return sorted(i for i in ids if service in (None, parse_task_id(i).key[0]))

    def ref(self, service, index=0):
        (ref,) = (
            ref
            for ref, task in self.cluster.tasks()
            if task.life is not Life.ENDED and parse_task_id(ref.id).key == (service, index)
        )
        return ref

    def task(self, service, index=0):
        return self.cluster.task(self.ref(service, index))

    def commands(self, service):
        """What each live task runs, by index."""
        return [
            self.cluster.task(self.cluster.find(i)).info.process.shell for i in self.alive(service)
        ]

    def volumes(self):
        return sorted(r.volume.id for r in self.reserved() if r.volume)

    def reserved(self):
        agents = (agent for agent in self.cluster.agents.values() if not agent.retired)
        return [r for agent in agents for r in agent.kept if r.reservations]

    def sent(self, kind):
        operations = [op for c in self.calls if isinstance(c, Accept) for op in c.operations]
        return [each for each in self.calls + operations if isinstance(each, kind)]

    def launched(self):
        return [task for launch in self.sent(Launch) for task in launch.tasks]

    def explain(self, service):
        return {finding.hold: finding for finding in explain(self.state, service, self.now)}

    def status(self, service):
        return views.service_status(self.state, service)

    @property
    def framework_id(self):
        return self.store["framework-id"].decode()

    # The loop.

    def commit(self, writes):
        for key, value in (write.encode() for write in writes):
            self.store.pop(key, None)
            self.store |= {} if value is None else {key: value}

    def _run(self):
        for _ in range(1000):
            while self.inbox and self.state:
                self._carry_out(step(self.state, self.inbox.popleft(), self.now))
            before = self.cluster
            for ref, task in self.cluster.tasks():
                if (move := master.next_for_task(task)) and not self.stuck(task):
                    self._mesos(move, ref)
            self._allocate()
            if self.cluster == before:
                self.inbox.clear()
                return
        raise AssertionError("the scheduler and Mesos never came to rest")

    def _allocate(self):
        """A master sends one round's offers in one event."""
        offers = ()
        for agent in sorted(self.cluster.agents):
            outcome = master.allocate(self.cluster, agent)
            self.cluster = outcome.state
            for report in outcome.reports(self.stream):
                if isinstance(report, Offers):
                    offers += report.offers
                else:
                    self.inbox.append(report)
        if offers:
            self.inbox.append(Offers(offers))

    def _mesos(self, transition, *arguments):
        outcome = transition(self.cluster, *arguments)
        self.cluster = outcome.state
        self.inbox.extend(outcome.reports(self.stream))
        self.always()
        return outcome

    def _carry_out(self, decision):
        self.state = decision.state
        self.notes += decision.notes
        self.commit(decision.writes)
        for call in decision.calls:
            self.calls.append(call)
            if isinstance(call, Subscribe):
                self.streams += 1
                self.stream = f"s{self.streams}"
                self._mesos(master.subscribe, self.stream, call)
            elif self.loses(call):
                for offer_id in getattr(call, "offer_ids", ()):
                    self._mesos(master.rescind_offer, offer_id)
            elif self._mesos(master.call, self.stream, call).refused:
                self.inbox = deque([Disconnected("the call was refused")])
                break
        for request in decision.requests:
            if isinstance(request, Look):
                self.inbox.append(Surveyed(master.survey(self.cluster), request.orders))
            else:
                readings = (self.reading,) * len(request.triggers)
                self.inbox.append(Polled(request.service, request.triggers, readings))
        if decision.halt:
            self.crash()
            self.halt = decision.halt


def staging(task):
    return task.life is Life.STAGED


def never_passes(command):
    return lambda task: task.life is Life.RUNNING and task.info.process.shell == command


def changed(service, **process):
    return replace(service, process=replace(service.process, **process))
