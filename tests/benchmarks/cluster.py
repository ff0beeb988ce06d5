"""A scheduler process at work: `python -m tests.benchmarks.cluster [TASKS [DRIVER]]`.

The store is a real ZooKeeper. The master and the monitor are fakes, over HTTP, in this process.
"""

import sys
import time
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from statistics import median
from tempfile import TemporaryDirectory

from stanchion import Site, StanQueue
from stanchion_contracts.master import agent_resources, cluster, reboot_agent
from stanchion_contracts.master.driver import ImaginaryTasks
from stanchion_contracts.master.server import FakeMasterServer
from stanchion_contracts.master.steps import Staged
from stanchion_contracts.queues.monitor import FakeMonitor
from tests.benchmarks.commands import report, time_command, write_apps
from tests.support.scheduler import Scheduler, eventually
from tests.support.zookeeper import ZooKeeper

INSTANCES, TASKS_PER_AGENT = 100, 10
IDLE_S = 20
READY, STATUSES = "stanchion_service_ready", 'stanchion_events_total{type="Status"}'
LAUNCHES = 'stanchion_decisions_total{topic="launch"}'


def metric(scheduler, name):
    """The sum over its labels."""
    lines = scheduler.request("GET", "/metrics").text.splitlines()
    return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))


def await_metric(scheduler, name, value, every_s=0.5):
    scheduler.until(lambda: time.sleep(every_s) or metric(scheduler, name) >= value, name, 3600)


def cpu_s(scheduler):
    return metric(scheduler, "process_cpu_seconds_total")


@contextmanager
def timed(what, scheduler):
    began, spent_s = time.perf_counter(), cpu_s(scheduler)
    yield
    wall_s = time.perf_counter() - began
    report(what, f"{wall_s:.1f} s ({cpu_s(scheduler) - spent_s:.1f} s of the scheduler's CPU)")


def large(folder, zookeeper, tasks, driver):
    sites = [Site(f"a{n}", f"host{n}") for n in range(tasks // TASKS_PER_AGENT)]
    services = tasks // INSTANCES
    write_apps(folder / "apps.json", services, INSTANCES)
    with FakeMasterServer(cluster([(s, agent_resources()) for s in sites]), log_max=0) as master:
        options = "apps.json", "--master", master.url, "--driver", driver, "--store"
        store, began = zookeeper.url(), time.perf_counter()
        with Scheduler(folder, *options, store) as scheduler:
            await_metric(scheduler, READY, tasks)
            report(f"{tasks:,} tasks, start to all running", f"{time.perf_counter() - began:.1f} s")
            time.sleep(IDLE_S)
            report("memory", f"{metric(scheduler, 'process_resident_memory') / 2**20:.0f} MB")
            for arguments in ["status"], ["status", "--tasks"], ["explain", "app-0"]:
                time_command(" ".join(arguments), folder, *arguments)
            idle(scheduler)
        recover = "recover", "--master", master.url, "--store", zookeeper.url()
        time_command("recover", folder, *recover, rounds=1)
        with Scheduler(folder, *options, store) as scheduler:
            scheduler.logged("leading")
            with timed("restart, from winning to reconciled", scheduler):
                await_metric(scheduler, STATUSES, tasks, every_s=0.2)
            with timed("half the agents reboot, until all run again", scheduler):
                for site in sites[::2]:
                    master.apply(reboot_agent, site.agent)
                await_metric(scheduler, LAUNCHES, 1)
                await_metric(scheduler, READY, tasks)
            check = [{"protocol": "COMMAND", "command": {"value": "true"}}]
            write_apps(folder / "new.json", services, INSTANCES, healthChecks=check)
            with timed("a rolling update of every task", scheduler):
                assert scheduler.command("apply", "new.json").returncode == 0
                await_metric(scheduler, "stanchion_service_settled", services)


def idle(scheduler):
    writes, spent_s = metric(scheduler, "stanchion_writes"), cpu_s(scheduler)
    time.sleep(IDLE_S)
    share = (cpu_s(scheduler) - spent_s) / IDLE_S
    writes = metric(scheduler, "stanchion_writes") - writes
    report("idle", f"{share:.1%} of a core, {writes:.0f} writes")


def scaled_service(monitor, name, poll_interval):
    queue = StanQueue((monitor.url,), name, "d", "g")
    monitor.set_backlog(queue, 0)
    return queue, (
        f'[services.{name}]\ncmd = "work"\n'
        f"[services.{name}.autoscale]\npoll_interval = {poll_interval}\ncooldown = 0\n"
        f'[[services.{name}.autoscale.triggers]]\ntype = "stan"\nmonitors = ["{monitor.url}"]\n'
        f'subject = "{name}"\ndurable_name = "d"\nqueue_group = "g"\n'
    )


def polling(folder, zookeeper, services):
    with FakeMonitor() as monitor, FakeMasterServer(3) as master:
        tables = (scaled_service(monitor, f"s{n}", 3600)[1] for n in range(services))
        (folder / "scaled.toml").write_text("".join(tables))
        options = "scaled.toml", "--master", master.url, "--store", zookeeper.url()
        with Scheduler(folder, *options) as scheduler:
            eventually(lambda: monitor.requests)
            with timed(f"one poll of each of {services:,} scaled services", scheduler):
                await_metric(scheduler, 'stanchion_events_total{type="Polled"}', services)


class Launches(ImaginaryTasks):
    def __init__(self, monitor):
        super().__init__()
        self.delays_s, self._monitor = SimpleQueue(), monitor

    def follow(self, driver, cue):
        if isinstance(cue, Staged):
            self.delays_s.put(time.perf_counter() - self._monitor.requests.last_at)
        super().follow(driver, cue)


class Arrivals(list):
    def append(self, request):
        self.last_at = time.perf_counter()


def waking(folder, zookeeper, driver):
    with (
        FakeMonitor() as monitor,
        FakeMasterServer(runner=(launches := Launches(monitor))) as mesos,
    ):
        monitor.requests, delays_s = Arrivals(), []
        queue, table = scaled_service(monitor, "worker", 1)
        (folder / "worker.toml").write_text(table)
        options = "--master", mesos.url, "--store", zookeeper.url(), "--driver", driver
        with Scheduler(folder, "worker.toml", *options) as scheduler:
            for _ in range(10):
                scheduler.settled("worker", 0)
                monitor.set_backlog(queue, 1)
                delays_s.append(launches.delays_s.get(timeout=60))
                monitor.set_backlog(queue, 0)
    figure = f"median {median(delays_s) * 1000:.0f} ms, longest {max(delays_s) * 1000:.0f} ms"
    report("from a poll that shows a backlog to its ACCEPT", figure)


def main(tasks="10000", driver="httpx"):
    with TemporaryDirectory() as temporary, ZooKeeper(temporary) as zookeeper:
        waking(Path(temporary), zookeeper, driver)
        polling(Path(temporary), zookeeper, int(tasks) // 10)
        large(Path(temporary), zookeeper, int(tasks), driver)


if __name__ == "__main__":
    main(*sys.argv[1:])
