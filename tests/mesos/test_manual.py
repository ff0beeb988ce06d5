"""The code that the manual shows for Mesos, run as it stands."""

import os
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from stanchion_adapters.mesos.connect import open_mesos
from stanchion_contracts.local.cluster import LocalCluster

DOCS = Path(__file__).parents[2] / "docs"
pymesos_only = pytest.mark.parametrize("driver", ["pymesos"], indirect=True)


def python(*arguments, **options):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def master(tmp_path):
    if real := os.environ.get("STANCHION_TEST_MESOS"):
        yield real
    else:
        with LocalCluster(tmp_path) as cluster:
            yield cluster.url


@pymesos_only
def test_the_own_scheduler_runs_its_batch_and_leaves(master, driver):
    if not master.startswith("http://") or "STANCHION_MESOS_USER" in os.environ:
        pytest.skip("the example takes one plain address, and no password")
    printed = python(DOCS / "examples/own_scheduler.py", master.removeprefix("http://"))

    assert len(set(re.findall(r"^(\S+) TASK_FINISHED", printed, re.MULTILINE))) == 3
    with closing(open_mesos(master)) as mesos:
        assert "own-scheduler" not in [each.name for each in mesos.survey().unwrap().frameworks]


def test_a_driver_runs_the_suite_with_the_lines_shown(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "adapters.md").read_text(), re.DOTALL)
    (lines,) = (block for block in blocks if "MesosContract" in block)
    ours = "from stanchion_adapters.mesos.connect import open_mesos as MyDriver\n"
    (tmp_path / "test_driver.py").write_text(ours + lines)

    some = "runs_until_it_is_killed or broken_stream"
    assert "2 passed" in python("-m", "pytest", "-k", some, cwd=tmp_path)


@pymesos_only
def test_the_manual_and_the_message_install_pymesos_alike(driver):
    from stanchion_adapters.mesos.pymesos_driver import INSTALL

    assert INSTALL.replace(" && ", "\n") in (DOCS / "mesos.md").read_text()
