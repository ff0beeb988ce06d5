"""Polling queues and following their lag. Only the count is stored."""

from msgspec.structs import replace

from stanchion.scaling.replicas import Memory, decide_replicas
from stanchion.scheduler.alarms import Purpose
from stanchion.scheduler.definitions import store_service
from stanchion.scheduler.effects import Poll
from stanchion.scheduler.events import Polled
from stanchion.scheduler.turn import Turn


def poll(turn: Turn, service: str) -> None:
    record = turn.state.services.get(service)
    if record and record.autoscaling:
        turn.requests.append(Poll(service, record.autoscaling.triggers))


def on_polled(turn: Turn, polled: Polled) -> None:
    service = polled.service
    record = turn.state.services.get(service)
    policy = record and record.autoscaling
    if not record or not policy or policy.triggers != polled.triggers:
        return
    last = turn.state.verdicts.get(service)
    memory = last.memory if last else Memory()
    verdict = decide_replicas(policy, polled.readings, record.count, turn.now, memory)
    turn.update(verdicts=turn.state.verdicts.set(service, verdict))
    turn.wake((Purpose.POLL, service), turn.now + policy.poll_interval_s)
    if verdict.warning and verdict.warning != (last and last.warning):
        turn.note("queue", service, verdict.warning, warning=True)
    if verdict.replicas != record.count:
        turn.note("scale", service, f"{record.count} -> {verdict.replicas}: {verdict.reason}")
        store_service(turn, replace(record, count=verdict.replicas))
