"""What to do about a task until Mesos has answered for it: adopt, kill or ask again."""

from enum import StrEnum

from stanchion.reconciliation.tasks import ALIVE, OUT_OF_REACH, REPORTED_PHASE, Task
from stanchion.values.reports import Status

RETRY_S_MIN = 5.0
RETRY_S_MAX = 60.0


class Pursuit(StrEnum):
    KILL = "kill"
    ASK = "ask"


def pursuit_of(task: Task, *, answered: bool) -> Pursuit | None:
    """`answered` says whether a status for it has come on the present subscription."""
    if task.phase in OUT_OF_REACH:
        # Mesos does not remember a kill for such a task, so that waits for its return.
        return Pursuit.ASK
    if task.doomed:
        return Pursuit.KILL
    return None if answered else Pursuit.ASK


def next_retry_s(last_s: float) -> float:
    return min(RETRY_S_MAX, max(RETRY_S_MIN, 2 * last_s))


class Stray(StrEnum):
    NOTHING = "nothing"
    ADOPT = "adopt"
    REPORT = "report"
    KILL = "kill"


def judge_stray(
    status: Status, *, service_known: bool, wanted: bool, vacant: bool, claims_its_volumes: bool
) -> Stray:
    """What a status for a task with no record calls for, given the instance that its ID names."""
    if REPORTED_PHASE[status.state] not in ALIVE:
        return Stray.NOTHING
    if not service_known:
        return Stray.REPORT
    return Stray.ADOPT if wanted and vacant and claims_its_volumes else Stray.KILL
