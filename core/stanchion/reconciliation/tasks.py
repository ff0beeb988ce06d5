"""A recorded task, and how each status moves it.

Mesos repeats statuses and delivers some late, so a move that is absent from `NEXT_PHASES` is
ordinary input: the task keeps its phase.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import Final

from msgspec.structs import replace

from stanchion.values.base import Value
from stanchion.values.offers import Site
from stanchion.values.process import Check, Probe, Process
from stanchion.values.ranges import Ranges, coalesce
from stanchion.values.reports import Status, TaskState


class Phase(StrEnum):
    STAGING = "staging"
    STARTING = "starting"
    RUNNING = "running"
    KILLING = "killing"
    UNREACHABLE = "unreachable"
    WRITTEN_OFF = "written-off"
    """Unreachable, and no longer waited for. It stays on record until it is replaced."""
    ENDED = "ended"


REPORTED_PHASE: Final[Mapping[TaskState, Phase]] = {
    TaskState.STAGING: Phase.STAGING,
    TaskState.STARTING: Phase.STARTING,
    TaskState.RUNNING: Phase.RUNNING,
    TaskState.KILLING: Phase.KILLING,
    # None of these three is proof of death: the task may be running behind a partition.
    TaskState.LOST: Phase.UNREACHABLE,
    TaskState.UNREACHABLE: Phase.UNREACHABLE,
    TaskState.UNKNOWN: Phase.UNREACHABLE,
    TaskState.FINISHED: Phase.ENDED,
    TaskState.FAILED: Phase.ENDED,
    TaskState.KILLED: Phase.ENDED,
    TaskState.ERROR: Phase.ENDED,
    TaskState.DROPPED: Phase.ENDED,
    TaskState.GONE: Phase.ENDED,
    TaskState.GONE_BY_OPERATOR: Phase.ENDED,
}

ALIVE: Final = (Phase.STAGING, Phase.STARTING, Phase.RUNNING, Phase.KILLING)
OUT_OF_REACH: Final = (Phase.UNREACHABLE, Phase.WRITTEN_OFF)

NEXT_PHASES: Final[Mapping[Phase, tuple[Phase, ...]]] = {
    Phase.STAGING: (Phase.STARTING, Phase.RUNNING, Phase.KILLING, Phase.UNREACHABLE, Phase.ENDED),
    Phase.STARTING: (Phase.RUNNING, Phase.KILLING, Phase.UNREACHABLE, Phase.ENDED),
    Phase.RUNNING: (Phase.KILLING, Phase.UNREACHABLE, Phase.ENDED),
    Phase.KILLING: (Phase.UNREACHABLE, Phase.ENDED),
    Phase.UNREACHABLE: (*ALIVE, Phase.WRITTEN_OFF, Phase.ENDED),
    Phase.WRITTEN_OFF: (*ALIVE, Phase.ENDED),
    Phase.ENDED: (),
}


class Fate(StrEnum):
    """What has been decided about a task. It only ever moves down this list."""

    KEEP = "keep"
    RETIRE = "retire"
    """Replace it when the rollout policy allows."""
    KILL = "kill"
    ABANDON = "abandon"
    """Kill it, and do not wait for it if it is out of reach."""


_FATES: Final = tuple(Fate)


class Task(Value):
    id: str
    site: Site
    version: str = ""
    since: float = 0.0
    """When it entered its phase; staging and starting count as one."""
    phase: Phase = Phase.STAGING
    ports: tuple[int, ...] = ()
    healthy: bool = True
    ready: bool = True
    ready_on: Ranges = ()
    """The results of its readiness check that pass."""
    kill_grace_s: float = 10.0
    fate: Fate = Fate.KEEP

    @property
    def doomed(self) -> bool:
        return self.fate is Fate.KILL or self.fate is Fate.ABANDON

    @property
    def on_trial(self) -> bool:
        """No check will say that it is ready. It shows that by staying up."""
        return not (self.ready or self.ready_on)

    @property
    def serving(self) -> bool:
        return self.phase is Phase.RUNNING and self.healthy and self.ready and not self.doomed


def new_task(
    task_id: str, site: Site, version: str, process: Process, ports: tuple[int, ...], now: float
) -> Task:
    """The record to store before the launch. A check that has not reported has not passed."""
    return Task(
        task_id,
        site,
        version,
        since=now,
        ports=ports,
        healthy=process.health is None,
        ready=process.readiness is None,
        ready_on=_passing(process.readiness) if process.readiness else (),
        kill_grace_s=process.kill_grace_s,
    )


def _passing(check: Check) -> Ranges:
    if check.probe is not Probe.HTTP:
        return ((0, 0),)
    return coalesce((status, status) for status in check.ready_statuses) or ((200, 399),)


def observe(task: Task, status: Status, now: float) -> Task:
    """The task after a status. Observing the same status again changes nothing."""
    if status.task_id != task.id:
        raise ValueError(f"a status of {status.task_id} says nothing of {task.id}")
    phase = REPORTED_PHASE[status.state]
    if phase in NEXT_PHASES[task.phase]:
        still_launching = task.phase is Phase.STAGING and phase is Phase.STARTING
        task = replace(task, phase=phase, since=task.since if still_launching else now)
    if task.phase is not phase:
        return task
    if status.healthy is not None:
        task = replace(task, healthy=status.healthy)
    if status.check is not None and task.ready_on:
        task = replace(task, ready=any(low <= status.check <= high for low, high in task.ready_on))
    return task


def sentence(task: Task, fate: Fate) -> Task:
    return replace(task, fate=fate) if _FATES.index(fate) > _FATES.index(task.fate) else task
