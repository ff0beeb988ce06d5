"""`docs/examples/quickstart.toml` on the local cluster, as a new user meets it."""

import os
import re
import signal
from pathlib import Path

import pytest

from tests.support.deployment import page
from tests.support.scheduler import Scheduler, eventually

QUICKSTART = Path(__file__).parents[2] / "docs/examples/quickstart.toml"


@pytest.fixture
def start(tmp_path):
    """The example, but on any free ports."""
    text, fixed = re.subn(r"number = 800\d", "number = 0", QUICKSTART.read_text())
    assert fixed == 2
    (tmp_path / "quickstart.toml").write_text(text)
    return lambda: Scheduler(tmp_path, "quickstart.toml")


def visit(scheduler, service):
    """Its page, or nothing while it is on its way."""
    tasks = scheduler.settled(service)["tasks"]
    return page(tasks[0]["ports"][0])


def process_of(text):
    return int(re.search(r"process (\d+)", text)[1])


def test_a_killed_process_comes_back(start):
    with start() as scheduler:
        greeting = visit(scheduler, "web")
        assert greeting.startswith("Hello from web")

        os.kill(process_of(greeting), signal.SIGKILL)

        scheduler.until(lambda: visit(scheduler, "web") not in ("", greeting), "another process")
        assert "signal Killed" in scheduler.log


def test_data_survives_a_restart_of_everything_however_it_ended(start):
    for starts, ending in enumerate((signal.SIGINT, signal.SIGKILL, signal.SIGTERM), start=1):
        with start() as scheduler:
            assert visit(scheduler, "counter").startswith(f"Starts so far: {starts} ")
            ports = [scheduler.settled(name)["tasks"][0]["ports"][0] for name in ("web", "counter")]
            pages = {port: page(port) for port in ports}
            assert all(pages.values())

            scheduler.signal(ending)

            assert scheduler.wait() == (-ending if ending is signal.SIGKILL else 0)
            for port, text in pages.items():
                eventually(lambda p=port, t=text: page(p) != t, "the task to stop")
