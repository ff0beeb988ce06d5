"""Random runs find the core sound, and a seed replays exactly."""

import os
import subprocess

import pytest
from hypothesis import settings

from stanchion_contracts.proof.machine import SchedulerMachine
from stanchion_contracts.proof.simulator import EVENTS, simulate
from tests.support.scheduler import STANCHION


@pytest.mark.parametrize(("seed", "agents"), [*((seed, 2 + seed) for seed in range(20)), (20, 200)])
def test_a_run_breaks_no_promise(seed, agents):
    run = simulate(seed, agents=agents)
    assert run.trace is None, str(run.trace)
    assert run.events >= EVENTS


def test_runs_meet_updates_autoscaling_and_faults():
    story = "\n".join(str(simulate(seed, agents=5, trace=True).trace) for seed in range(20))
    for words in "orders APPLY", "messages are published", "crashes with", "is cut off", "GROW":
        assert words in story


@pytest.mark.parametrize("seed", ["3", "21"])
def test_a_seed_replays_exactly_in_another_process_with_other_hashes(seed):
    def replay(hash_seed):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        output = subprocess.check_output([*STANCHION, "verify", "--seed", seed], env=environment)
        return output.decode().splitlines()[:-1]  # The last line has the time that it took.

    assert replay("1") == replay("2") == str(simulate(int(seed), trace=True).trace).splitlines()


TestStateMachine = SchedulerMachine.TestCase
TestStateMachine.settings = settings(max_examples=150, stateful_step_count=40)
