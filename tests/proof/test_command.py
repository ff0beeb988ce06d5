"""`stanchion verify`."""

import re
import subprocess
import sys

import pytest

from tests.support.scheduler import stanchion

SMALL = "--scene", "stateful", "--scene", "update", "--bounds", "1/0/0", "--bounds", "0/1/any"

# The workers are forked, so that they have whatever the prelude has done.
SCRIPT = """
import multiprocessing, sys
multiprocessing.set_start_method("fork")
{}
from stanchion_adapters.cli import main
main()
"""
WITH_A_BUG = """
import pytest
from tests.proof import bugs
bugs.the_framework_id_is_stored_as_a_java_object(pytest.MonkeyPatch())
"""
WITHOUT_EXTRAS = "sys.modules.update(pytest=None, hypothesis=None, pymesos=None)"
IMPATIENT = """
from stanchion_contracts.proof import command
command.LOG_PROGRESS_EVERY_S = 0
"""


@pytest.fixture
def verify(pytestconfig):
    def run(prelude, *arguments):
        command = [sys.executable, "-c", SCRIPT.format(prelude), "verify", *arguments]
        return subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)

    return run


def test_the_last_line_gives_the_counts_the_bounds_and_the_verdict_and_needs_no_extra(verify):
    result = verify(WITHOUT_EXTRAS, *SMALL)

    assert result.returncode == 0
    *counts, total = (int(n.replace(",", "")) for n in re.findall(r"(\S+) states", result.stdout))
    assert (len(counts), sum(counts)) == (2, total)
    last = result.stdout.splitlines()[-1]
    assert re.search(r" transitions, .* up to 1/0/0, 0/1/any: complete, no violation$", last)


def test_progress_shows_while_it_runs(verify):
    assert re.match(r"\.\.\. [\d,]+ states after", verify(IMPATIENT, *SMALL).stderr)


def test_a_violation_is_traced_and_ends_even_a_deep_search(verify):
    result = verify(WITH_A_BUG, "--deep")

    assert result.returncode == 1
    assert "   1. a scheduler wins the election" in result.stdout
    assert "VIOLATION of promise 2" in result.stdout
    assert "NOT complete" in result.stdout.splitlines()[-1]


def test_simulating_sums_up_its_runs(verify):
    result = verify(WITHOUT_EXTRAS, "--simulate", "3", "--seed", "5")

    assert result.returncode == 0
    assert re.fullmatch(r"[\d,]+ events, .* seeds 5 to 7, .*: no violation\n", result.stdout)


def test_a_failed_simulation_says_how_to_replay_it(verify):
    result = verify(WITH_A_BUG, "--simulate", "100", "--seed", "7")

    assert result.returncode == 1
    assert "stanchion verify --seed 7" in result.stdout


@pytest.mark.parametrize(
    "arguments", ["--bounds 1/2", "--scene moon", "--deep --seed 1", "--deep --bounds 1/0/0"]
)
def test_bad_options_are_refused(tmp_path, arguments):
    result = stanchion(tmp_path, "verify", *arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
