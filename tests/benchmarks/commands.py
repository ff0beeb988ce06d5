"""Whole commands as a user runs them, and a scheduler process with 10,000 tasks.

The master is the fake one, over HTTP, in this process. The store is ZooKeeper if it is installed.
"""

import json
import resource
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from stanchion import Site, StanQueue
from stanchion_contracts.master import agent_resources, cluster
from stanchion_contracts.master.server import FakeMasterServer
from stanchion_contracts.queues.monitor import FakeMonitor
from tests.benchmarks import make_workload
from tests.support import zookeeper
from tests.support.scheduler import Scheduler, eventually, stanchion

AGENTS, SERVICES, INSTANCES = 1000, 100, 100
SCALED_SERVICES = 1000
IDLE_S = 10


def report(what, figure):
    print(f"{what:<58}{figure}", flush=True)


def time_command(what, folder, *arguments):
    """The best of five, by the clock and in CPU time."""
    rounds = []
    for _ in range(5):
        began, spent = time.perf_counter(), _children_cpu_s()
        result = stanchion(folder, *arguments)
        assert result.returncode == 0, result.stderr
        rounds.append((time.perf_counter() - began, _children_cpu_s() - spent))
    wall_s, cpu_s = map(min, zip(*rounds, strict=True))
    report(what, f"{wall_s:.2f} s ({cpu_s:.2f} s of CPU)")


def _children_cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def metric(scheduler, name):
    """The sum over its labels."""
    lines = scheduler.request("GET", "/metrics").text.splitlines()
    return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))


def await_metric(scheduler, name, value):
    scheduler.until(lambda: time.sleep(0.2) or metric(scheduler, name) >= value, name, 600)


def cpu_s(scheduler):
    return metric(scheduler, "process_cpu_seconds_total")


def write_apps(path, services, instances):
    app = {"cmd": "sleep 1000", "cpus": 0.1, "mem": 32, "instances": instances}
    path.write_text(json.dumps([{"id": f"/app-{n}", **app} for n in range(services)]))


def offline(folder):
    time_command("--help", folder, "--help")
    write_apps(folder / "many.json", 1000, 1)
    time_command("check, 1,000 Marathon apps", folder, "check", "many.json")
    make_workload.main("wide", folder, 1)
    time_command("plan, wide", folder, "plan", "apps.json", "--offers", "offers.json", "--json")


def large(folder, store):
    agents = [(Site(f"a{n}", f"host{n}"), agent_resources()) for n in range(AGENTS)]
    write_apps(folder / "large.json", SERVICES, INSTANCES)
    tasks = SERVICES * INSTANCES
    with FakeMasterServer(cluster(agents), log_max=0) as master:
        options = "large.json", "--master", master.url, "--store", store
        began = time.perf_counter()
        with Scheduler(folder, *options) as scheduler:
            await_metric(scheduler, "stanchion_service_ready", tasks)
            figure = f"{time.perf_counter() - began:.1f} s ({cpu_s(scheduler):.1f} s of its CPU)"
            report(f"{tasks:,} tasks, from start to all running", figure)
            time.sleep(IDLE_S)
            for arguments in ("status",), ("status", "--tasks"), ("status", "--json"):
                time_command(" ".join(arguments), folder, *arguments)
            writes, spent_s = metric(scheduler, "stanchion_writes"), cpu_s(scheduler)
            time.sleep(IDLE_S)
            share = (cpu_s(scheduler) - spent_s) / IDLE_S
            writes = metric(scheduler, "stanchion_writes") - writes
            report("idle", f"{share:.1%} of a core, {writes:.0f} writes")
        with Scheduler(folder, *options) as scheduler:
            scheduler.logged("leading")
            began = time.perf_counter()
            await_metric(scheduler, 'stanchion_events_total{type="Status"}', tasks)
            report("restart, from winning to reconciled", f"{time.perf_counter() - began:.1f} s")


def scaled(folder):
    with FakeMonitor() as monitor, FakeMasterServer(3) as master:
        tables = []
        for n in range(SCALED_SERVICES):
            monitor.set_backlog(StanQueue((monitor.url,), f"s{n}", "d", "g"), 0)
            trigger = (
                f'type = "stan", monitors = ["{monitor.url}"], subject = "s{n}", '
                'durable_name = "d", queue_group = "g"'
            )
            tables.append(
                f'[services.s{n}]\ncmd = "sleep 1000"\ncpus = 0.1\nmem = 32\n'
                f"autoscale = {{ triggers = [{{ {trigger} }}] }}\n"
            )
        (folder / "scaled.toml").write_text("".join(tables))
        with Scheduler(folder, "scaled.toml", "--master", master.url) as scheduler:
            eventually(lambda: monitor.requests)
            began = time.perf_counter()
            await_metric(scheduler, 'stanchion_events_total{type="Polled"}', SCALED_SERVICES)
            figure = f"{time.perf_counter() - began:.1f} s"
            report(f"one poll of each of {SCALED_SERVICES:,} scaled services", figure)


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        offline(folder)
        scaled(folder)
        store = "sqlite:///large.db"
        if zookeeper.JAR.exists():
            store = stack.enter_context(zookeeper.ZooKeeper(folder / "zookeeper")).url()
        report("the store", store.partition(":")[0])
        large(folder, store)


if __name__ == "__main__":
    main()
