"""A careless scheduler and every fault, in seeded random order."""

import random

from stanchion.values import calls
from stanchion.values.offers import Window
from stanchion.values.process import Check, Probe, Process
from stanchion.values.reports import Offers, Status
from stanchion.values.resources import Persistence, Reservation, Resource
from stanchion_contracts import master

CHECK = Check(Probe.COMMAND, "true")
PROCESS = Process("run", health=CHECK, readiness=CHECK)
MINE = (Reservation("db", dynamic=True),)
DISK = Resource("disk", 1000, MINE)
CPU = Resource("cpus", 1000)

AGENT_MOVES = (
    *(master.allocate, master.return_agent) * 6,
    master.expire_filters,
    master.silence_agent,
    master.partition_agent,
    master.reboot_agent,
    master.restart_agent,
    master.fail_next_create,
)
TASK_MOVES = (
    *(master.start_task,) * 3,
    master.end_task,
    master.report_health,
    lambda state, ref: master.report_health(state, ref, False),
    master.report_readiness,
    master.kill_unhealthy,
    master.resend_update,
)


def volume(name):
    return Resource("disk", 1000, MINE, volume=Persistence(name, "data"))


def wander(seed, length):
    """Yields each step."""
    rng, state = random.Random(seed), master.cluster(2)
    heard, streams = [], []
    for serial in range(length):
        step = _move(rng, state, heard, streams, serial)
        heard = [*heard, *step.sent][-12:]
        state = step.state
        yield step


def _move(rng, state, heard, streams, serial):
    agent, luck = rng.choice(sorted(state.agents)), rng.random()
    framework = rng.choice(sorted(state.frameworks) or ["fake-0000"])
    if luck < 0.05 or not streams:
        streams.append(f"s{serial}")
        known = None if rng.random() < 0.2 or framework in state.removed else framework
        request = calls.Subscribe(calls.Framework("test", "db"), known)
        return master.subscribe(state, streams[-1], request)
    if luck < 0.08:
        move, *args = rng.choice(
            [
                (master.fail_over,),
                (master.disconnect, streams[-1]),
                (master.time_out_framework, framework),
                (master.tear_down, framework),
                (master.restart_agent, agent, f"b{serial}"),
                (master.schedule_maintenance, agent, rng.choice([None, Window(1.0)])),
                (master.mark_agent_gone, rng.choice([agent, "none", "none"])),
            ]
        )
        return move(state, *args)
    if luck < 0.35:
        return rng.choice(AGENT_MOVES)(state, agent)
    if luck < 0.6 and state.tasks():
        return rng.choice(TASK_MOVES)(state, rng.choice(state.tasks())[0])
    stream, event = rng.choice(heard) if heard else (streams[-1], None)
    return master.call(state, stream, _answer(rng, event))


def _answer(rng, event):
    if isinstance(event, Offers):
        offer, disk = event.offers[0], volume(f"v{rng.randrange(2)}")
        resources = rng.choice([(CPU,), (CPU, disk)])
        task = calls.TaskInfo(f"t{rng.randrange(6)}", "t", offer.site.agent, resources, PROCESS)
        likely = [calls.Reserve((DISK,)), calls.Create((disk,)), calls.Launch((task,))]
        rare = [calls.Grow(disk, DISK), calls.Destroy((disk,)), calls.Unreserve((DISK,))]
        chosen = [e for e in likely if rng.random() < 0.8] + [e for e in rare if rng.random() < 0.1]
        return calls.Accept((offer.id,), tuple(chosen), rng.choice([0, 0, 5]))
    if isinstance(event, Status):
        if event.uuid and rng.random() < 0.9:
            return calls.Acknowledge(event.task_id, event.agent, event.uuid)
        asked = calls.Reconcile(((event.task_id, event.agent),))
        return rng.choice([calls.Kill(event.task_id), asked])
    return rng.choice([calls.Revive(), calls.Revive(), calls.Suppress(), calls.Reconcile()])
