"""What one event costs the step function as the cluster grows, and what its rarer jobs cost."""

import gc
import resource
import time
from itertools import count
from statistics import median

from stanchion import (
    Autoscaling,
    Backlog,
    Files,
    Framework,
    Needs,
    Offer,
    Process,
    Service,
    Site,
    StanQueue,
    Status,
    TaskState,
    Trigger,
    decode_records,
    start,
    step,
)
from stanchion.scheduler import views
from stanchion.scheduler.events import Apply, Polled, Scale, Surveyed, Tick
from stanchion.scheduler.explanations import explain
from stanchion.scheduler.recovery import recover
from stanchion.values.calls import Accept, Kill
from stanchion.values.reports import Disconnected, Offers, Subscribed
from stanchion.values.survey import Survey, SurveyedFramework, SurveyedTask
from stanchion_contracts.master import agent_resources

FRAMEWORK = Framework("bench", "bench")
TASKS_PER_AGENT = 10
ROOMY = agent_resources(cpus=64, mem=65536)


def service(name, instances, command="serve"):
    return Service(name, Needs.of(cpus=0.1, mem=64, ports=1), Process(command), instances)


class Fleet:
    """A scheduler whose every launch and kill succeeds."""

    def __init__(self, services, each):
        self.now, self.serial = 1000.0, count()
        self.services = tuple(service(f"s{n}", each) for n in range(services))
        self.sites = [
            Site(f"agent-{n}", f"host-{n}.example", (("rack", f"r{n % 40}"),))
            for n in range(services * each // TASKS_PER_AGENT)
        ]
        self.state = start((), FRAMEWORK, Files(self.services), self.now, "e0").state
        self.feed(Surveyed(Survey()))
        self.feed(Subscribed("F"))
        self.converge()
        self.now += 10
        self.feed(Tick())

    def feed(self, event):
        decision = step(self.state, event, self.now)
        self.state = decision.state
        return decision.calls

    def offers(self, sites):
        return Offers(tuple(Offer(f"o{next(self.serial)}", s, ROOMY, "bench") for s in sites))

    def obey(self, calls):
        calls = list(calls)
        for call in calls:
            if isinstance(call, Kill):
                calls += self.feed(Status(call.task_id, TaskState.KILLED, call.agent, "u"))
            for task in call.operations[-1].tasks if isinstance(call, Accept) else ():
                calls += self.feed(Status(task.id, TaskState.RUNNING, task.agent, "u"))

    def converge(self):
        while self.state.waiting:
            self.obey(self.feed(self.offers(self.sites)))

    def tasks(self):
        return [task for _, i in sorted(self.state.instances.items()) for task in i.tasks]

    def microseconds(self, events, after_s=0.0):
        """The median, with each event stepped from the same state."""
        times = []
        for event in events:
            began = time.perf_counter()
            step(self.state, event, self.now + after_s)
            times.append(time.perf_counter() - began)
        return median(times) * 1e6


def single_events(fleet):
    tasks = fleet.tasks()
    sample = tasks[:: len(tasks) // 500]
    offers = [fleet.offers([task.site]) for task in sample]
    idle = fleet.state

    def statuses(state, **fields):
        return [Status(task.id, state, task.site.agent, "u", **fields) for task in sample]

    yield "status, repeated", fleet.microseconds(statuses(TaskState.RUNNING))
    yield "status, unhealthy", fleet.microseconds(statuses(TaskState.RUNNING, healthy=False))
    yield "status, failed", fleet.microseconds(statuses(TaskState.FAILED))
    yield "offer, declined", fleet.microseconds(offers)
    yield "tick, nothing due", fleet.microseconds([Tick()] * 500)
    fleet.feed(statuses(TaskState.FAILED)[-1])
    yield "tick, a backoff ends", fleet.microseconds([Tick()] * 500, after_s=2)
    fleet.state = idle
    fleet.feed(Scale("s0", fleet.services[0].instances - 1))
    fleet.obey([Kill(chase) for chase in fleet.state.chases])
    fleet.feed(Scale("s0", fleet.services[0].instances))
    yield "offer, a launch", fleet.microseconds(offers)
    fleet.state = idle


def seconds(job):
    gc.collect()
    began = time.process_time()
    job()
    return time.process_time() - began


def whole_jobs(fleet):
    tasks, idle = fleet.tasks(), fleet.state
    running = [Status(task.id, TaskState.RUNNING, task.site.agent) for task in tasks]
    survey = Survey(
        (SurveyedFramework("F", "bench", ("bench",)),),
        tuple(SurveyedTask("F", status, ()) for status in running),
    )
    store = dict(w.encode() for w in recover({}, survey, FRAMEWORK, 0).unwrap().writes)

    def restart():
        records = decode_records(store).unwrap()
        fleet.state = start(records, FRAMEWORK, Files(fleet.services), fleet.now, "e1").state
        for event in Subscribed("F"), *running:
            fleet.feed(event)

    def update():
        newer = tuple(service(each.name, each.instances, "v2") for each in fleet.services)
        fleet.obey(fleet.feed(Apply(newer)))
        fleet.converge()

    def lose_half():
        for task in tasks[::2]:
            fleet.feed(Status(task.id, TaskState.UNREACHABLE, task.site.agent))
        fleet.now += 61
        fleet.feed(Tick())
        fleet.converge()

    def explain_a_misfit():
        fleet.feed(Apply((Service("big", Needs.of(cpus=100), Process("x")),)))
        explain(fleet.state, "big", fleet.now)

    jobs = {
        "load the store and reconcile": restart,
        "lose the subscription": lambda: fleet.feed(Disconnected("cut")),
        "roll every task": update,
        "lose and replace half the tasks": lose_half,
        "status": lambda: views.status(fleet.state),
        "explain": explain_a_misfit,
        "recover": lambda: recover({}, survey, FRAMEWORK, 0),
    }
    for name, job in jobs.items():
        yield name, seconds(job)
        fleet.state = idle


def poll_round(services):
    triggers = (Trigger(StanQueue(("http://stan",), "jobs", "d", "q")),)
    fleet = Fleet(1, 10)
    needs, policy = Needs.of(cpus=0.1), Autoscaling(triggers)
    workers = [Service(f"w{n}", needs, Process("x"), autoscaling=policy) for n in range(services)]
    fleet.feed(Apply(tuple(workers)))
    events = [Tick(), *(Polled(each.name, triggers, (Backlog(15),)) for each in workers)]
    return seconds(lambda: [fleet.feed(event) for event in events])


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def churn_for_an_hour(fleet):
    """Each second, 30 tasks fail and are replaced: the whole fleet in about an hour."""
    keys, peaks = sorted(fleet.state.instances), []
    for second in range(3600):
        fleet.now += 1
        fleet.feed(Tick())
        fleet.obey(fleet.feed(fleet.offers(fleet.sites[second * 3 % 9000 :][:3])))
        for key in keys[second * 30 % len(keys) :][:30]:
            if task := fleet.state.instances[key].task:
                fleet.feed(Status(task.id, TaskState.FAILED, task.site.agent, "u"))
        if second % 900 == 899:
            peaks.append(f"{peak_mb():.0f}")
    return ", ".join(peaks)


def table(title, columns, digits):
    print(f"\n{title:34}" + "".join(f"{name:>16}" for name in columns))
    for row in next(iter(columns.values())):
        print(f"{row:34}" + "".join(f"{each[row]:16.{digits}f}" for each in columns.values()))


def main():
    large = Fleet(1000, 100)
    print(f"peak memory with 100,000 tasks: {peak_mb():.0f} MB")
    print(f"after each quarter of an hour of churn: {churn_for_an_hour(large)} MB")
    del large
    shapes = {"10 x 100": (10, 100), "1,000 x 100": (1000, 100), "1 x 100,000": (1, 100_000)}
    table(
        "µs, services x instances",
        {n: dict(single_events(Fleet(*s))) for n, s in shapes.items()},
        1,
    )
    shapes = {"100 x 100": (100, 100), "1,000 x 100": (1000, 100), "1 x 10,000": (1, 10_000)}
    table("CPU s", {n: dict(whole_jobs(Fleet(*s))) for n, s in shapes.items()}, 2)
    for services in 1000, 10_000:
        print(f"poll {services:,} scaled services and wake them all: {poll_round(services):.2f} s")


if __name__ == "__main__":
    main()
