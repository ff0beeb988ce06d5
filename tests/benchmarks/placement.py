"""Placement speed, in CPU time: `python -m tests.benchmarks.placement [SEED]`.

Yelp's matcher is timed too if `task-processing`, `pymesos` and `requests` are installed.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from stanchion.offers.peers import Peers
from stanchion.offers.placer import evaluate, place
from stanchion.offers.plans import Demand
from stanchion.values.needs import Constraint, Needs, Operator, Port, Strategy, Volume
from stanchion.values.offers import pool_offers
from stanchion.values.services import Service
from stanchion_adapters.mesos.events import decode_offers
from tests.benchmarks import make_workload


def workload(name, seed):
    """Mesos offers and Marathon apps, as JSON."""
    with tempfile.TemporaryDirectory() as folder:
        make_workload.main(name, folder, seed)
        files = ("offers", "apps")
        return [json.loads(Path(folder, f"{file}.json").read_text())[file] for file in files]


def service_of(app):
    scalars = {name: app[name] for name in ("cpus", "mem", "disk")}
    return Service(
        app["id"][1:],
        Needs.of(ports=len(app["portDefinitions"]), **scalars),
        instances=app["instances"],
        constraints=tuple(Constraint(f, Operator(op), *v) for f, op, *v in app["constraints"]),
    )


def decoded(offers, apps):
    return decode_offers(offers), [service_of(app) for app in apps]


def best_of(rounds, work):
    best = float("inf")
    for _ in range(rounds):
        result = None
        start = time.process_time()
        result = work()
        best = min(best, time.process_time() - start)
    return best, result


def time_plan(label, offers, services, rounds=3):
    demands = [Demand(service, service.instances) for service in services]
    seconds, plan = best_of(rounds, lambda: place(demands, pool_offers(offers)))
    agents = len({placed.pool.site.agent for placed in plan.placed})
    print(f"{label:34}{seconds * 1000:9.1f} ms {len(plan.placed):7} placed on {agents} agents")
    return seconds


def time_call(label, call, times=5000):
    seconds, _ = best_of(5, lambda: [None for _ in range(times) if call() is None])
    print(f"{label:34}{seconds / times * 1e6:9.1f} µs")


def workloads(seed):
    for name in make_workload.SIZES:
        offers, services = decoded(*workload(name, seed))
        for strategy in Strategy:
            chosen = [replace(service, strategy=strategy) for service in services]
            time_plan(f"{name}, {strategy}", offers, chosen, 20 if name == "small" else 3)


def constrained(offers, services):
    for constraint in (
        Constraint("rack", Operator.GROUP_BY, "40"),
        Constraint("hostname", Operator.GROUP_BY),
        Constraint("rack", Operator.MAX_PER, "3"),
        Constraint("hostname", Operator.LIKE, r"agent-\d*[0-6]\..*"),
    ):
        chosen = [replace(service, constraints=(constraint,)) for service in services]
        time_plan(f"wide, {constraint.field} {constraint.operator}", offers, chosen)
    for volumes in (1, 3):
        disks = tuple(Volume(f"data-{n}", 5_000_000) for n in range(volumes))
        chosen = [replace(s, needs=replace(s.needs, volumes=disks)) for s in services]
        time_plan(f"wide, stateful x{volumes}", offers, chosen)


def single_calls(offers):
    needs = Needs.of(cpus=0.5, mem=128, disk=64, ports=[Port()])
    service = Service("web", needs, constraints=(Constraint("hostname", Operator.UNIQUE),))
    too_big = replace(service, needs=Needs.of(cpus=1000, mem=128))
    offer, *others = offers
    pools, demands = pool_offers([offer]), [Demand(service, 1)]
    time_call("evaluate, fits", lambda: evaluate(offer, service))
    time_call("evaluate, refused", lambda: evaluate(offer, too_big))
    for count in (10, 100_000):
        peers = Peers.of({"web": (others[n % len(others)].site for n in range(count))})
        time_call(f"place one, {count:,} peers", lambda p=peers: place(demands, pools, p))
        time_call(f"add a peer to {count:,}", lambda p=peers: p.add("web", offer.site))


def beside_yelp(seed):
    """On what both can express: exactly one port, some disk, and no UNIQUE."""
    try:
        from addict import Dict
        from task_processing.plugins.mesos.mesos_task_executor import get_tasks_for_offer
        from task_processing.plugins.mesos.resource_helpers import get_offer_resources
        from task_processing.plugins.mesos.task_config import MesosTaskConfig
    except ImportError as error:
        print(f"Yelp's matcher is left out: {error}")
        return

    def match(tasks, supply):
        placed = 0
        for resources, attributes in supply:
            launched, tasks = get_tasks_for_offer(tasks, resources, attributes, "*")
            placed += len(launched)
        return placed

    for name in ("small", "distinct"):
        offers, apps = workload(name, seed)
        tasks = []
        for app in apps:
            kept = [each for each in app["constraints"] if each[1] == "CLUSTER"]
            app.update(constraints=kept, portDefinitions=[{}], disk=max(app["disk"], 1))
            fields = {key: app[key] for key in ("cmd", "cpus", "mem", "disk")}
            equal = [(field, "==", value) for field, _, value in kept]
            task = MesosTaskConfig(containerizer="MESOS", constraints=equal, **fields)
            tasks += [task] * app["instances"]
        supply = [
            (
                get_offer_resources(
                    Dict(resources=[r | {"role": "*"} for r in o["resources"]]), "*"
                ),
                {each["name"]: each["text"]["value"] for each in o["attributes"]},
            )
            for o in offers
        ]
        rounds = 10 if name == "small" else 1
        ours = time_plan(f"{name}, one port each", *decoded(offers, apps), rounds=10)
        theirs, placed = best_of(rounds, lambda t=tasks, s=supply: match(t, s))
        print(f"{'  Yelp':34}{theirs * 1000:9.1f} ms {placed:7} placed, {theirs / ours:.0f}x ours")


def main(seed="1"):
    workloads(seed)
    offers, services = decoded(*workload("wide", seed))
    constrained(offers, services)
    single_calls(offers)
    beside_yelp(seed)


if __name__ == "__main__":
    main(*sys.argv[1:])
