"""The scheduler's promises, as checks against the store, the calls and what is really so.

Each invariant takes a happening and yields what is wrong with it. A state can only be reached by
happenings, so judging each of them judges every state. `unsettled` judges a world at rest.
"""

from collections.abc import Callable, Iterator
from typing import Any

from stanchion.values.base import Value
from stanchion_contracts.proof.happenings import Arrived, Decided, Happening, Started
from stanchion_contracts.proof.invariants import identity, placement, scaling, tasks, volumes
from stanchion_contracts.proof.invariants.rest import unsettled

__all__ = ["INVARIANTS", "Invariant", "Violation", "check", "unsettled"]

UPDATES, CONSTRAINTS = "updates", "constraints"


class Violation(Value):
    promise: int | str
    """One of the eleven promises by its number, or another subject by its name."""
    invariant: str
    detail: str

    def __str__(self) -> str:
        subject = f"promise {self.promise}" if isinstance(self.promise, int) else self.promise
        return f"{subject}, {self.invariant.replace('_', ' ')}: {self.detail}"


class Invariant(Value):
    promise: int | str
    judges: type[Happening]
    problems: Callable[[Any], Iterator[str]]


INVARIANTS = (
    Invariant(1, Decided, tasks.a_launch_is_recorded_first),
    Invariant(1, Decided, volumes.a_reservation_is_recorded_first),
    Invariant(1, Decided, tasks.an_update_is_recorded_before_it_is_acknowledged),
    Invariant(1, Decided, scaling.an_order_is_stored_before_it_is_confirmed),
    Invariant(2, Decided, identity.it_subscribes_as_the_stored_framework),
    Invariant(2, Decided, identity.the_framework_id_is_kept),
    Invariant(2, Decided, identity.only_uninstall_tears_down),
    Invariant(3, Decided, identity.it_exits_only_for_cause),
    Invariant(3, Decided, identity.a_deliberate_end_is_final),
    Invariant(4, Decided, tasks.a_task_id_is_new_and_names_its_instance),
    Invariant(4, Decided, tasks.a_task_is_replaced_only_once_mesos_has_answered),
    Invariant(4, Started, volumes.a_volume_has_one_live_task),
    Invariant(4, Started, tasks.a_single_copy_runs_once),
    Invariant(5, Decided, tasks.no_live_task_is_ignored),
    Invariant(5, Decided, tasks.no_task_is_killed_without_cause),
    Invariant(6, Decided, volumes.a_claim_moves_only_if_it_was_never_used),
    Invariant(6, Started, volumes.an_instance_starts_on_its_data),
    Invariant(7, Decided, volumes.only_an_order_destroys),
    Invariant(7, Decided, volumes.an_order_stands_until_it_is_done),
    Invariant(7, Decided, volumes.what_is_not_ours_is_left_alone),
    Invariant(8, Decided, identity.an_empty_store_is_vetted),
    Invariant(8, Decided, volumes.an_orphan_is_reported),
    Invariant(9, Decided, identity.it_backs_off_after_losing_the_subscription),
    Invariant(9, Arrived, tasks.a_late_call_is_harmless),
    Invariant(10, Decided, scaling.a_service_changes_only_when_asked),
    Invariant(10, Decided, scaling.unknown_is_not_zero),
    Invariant(10, Decided, scaling.a_backlog_keeps_a_worker),
    Invariant(UPDATES, Decided, placement.an_update_keeps_its_floor),
    Invariant(UPDATES, Decided, placement.an_unchecked_successor_stays_up_first),
    Invariant(UPDATES, Decided, placement.an_update_keeps_under_its_ceiling),
    Invariant(CONSTRAINTS, Decided, placement.a_launch_meets_its_constraints),
)

_BY_HAPPENING = {
    kind: [each for each in INVARIANTS if each.judges is kind]
    for kind in (Decided, Arrived, Started)
}


def check(happening: Happening) -> Violation | None:
    for invariant in _BY_HAPPENING[type(happening)]:
        for detail in invariant.problems(happening):
            return Violation(invariant.promise, invariant.problems.__name__, detail)
    return None
