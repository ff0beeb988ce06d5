"""A bug that is put back into the core is caught, and by an invariant that it really breaks."""

import pytest
from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from stanchion_contracts.proof.machine import SchedulerMachine
from stanchion_contracts.proof.search import search
from stanchion_contracts.proof.simulator import simulate
from tests.proof import bugs


@pytest.mark.parametrize(("bug", "scene", "bounds", "invariant"), bugs.BUGS)
def test_the_checker_catches(monkeypatch, bug, scene, bounds, invariant):
    bug(monkeypatch)
    assert search(scene, bounds).failure.violation.invariant == invariant


@pytest.mark.parametrize(
    ("bug", "invariant"),
    [
        (bugs.the_framework_id_is_stored_as_a_java_object, "the_framework_id_is_kept"),
        (
            bugs.a_staging_task_is_replaced_after_a_crash,
            "a_task_is_replaced_only_once_mesos_has_answered",
        ),
        (bugs.lag_is_a_count_minus_a_sequence_number, "a_backlog_keeps_a_worker"),
        (bugs.a_new_task_counts_as_healthy_before_its_check, "an_update_keeps_its_floor"),
    ],
)
def test_the_simulator_catches_and_replays(monkeypatch, bug, invariant):
    bug(monkeypatch)
    runs = (simulate(seed, agents=4) for seed in range(200))
    run = next(r for r in runs if r.trace and r.trace.violation.invariant == invariant)
    assert simulate(run.seed, agents=4) == run


def test_the_state_machine_shrinks_a_failure_to_its_one_fault(monkeypatch):
    bugs.an_empty_store_is_a_clean_slate(monkeypatch)
    patient = settings(
        max_examples=1000,
        stateful_step_count=12,
        phases=(Phase.generate, Phase.shrink),
        report_multiple_bugs=False,
    )

    with pytest.raises(AssertionError, match="an empty store is vetted") as failure:
        run_state_machine_as_test(SchedulerMachine, settings=patient)

    steps = "\n".join(failure.value.__notes__)
    assert steps.count("state.go_wrong(") == 1
    assert "give_an_order" not in steps
