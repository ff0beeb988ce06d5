"""A real database, `docs/examples/redis.toml`, on the local cluster."""

import shutil
import subprocess
from pathlib import Path

import pytest

from stanchion_contracts.local.cluster import LocalCluster
from stanchion_contracts.local.runner import RealTasks
from stanchion_contracts.master.steps import Staged
from tests.e2e.witness import instance_of
from tests.support.deployment import at_rest
from tests.support.scheduler import Scheduler

EXAMPLE = Path(__file__).parents[2] / "docs/examples/redis.toml"

pytestmark = pytest.mark.skipif(
    not (shutil.which("redis-server") and shutil.which("redis-cli")),
    reason="Redis is not installed (apt-get install redis-server)",
)


def ask(task, *command):
    arguments = ["redis-cli", "-p", str(task["ports"][0]), *command]
    return subprocess.run(arguments, capture_output=True, text=True, timeout=60).stdout.strip()


@pytest.fixture
def launches(monkeypatch):
    """Each launch's index, with the indexes whose readiness check was passing just then."""
    seen, follow = [], RealTasks.follow

    def watching(runner, driver, cue):
        if isinstance(cue, Staged):
            ready = [ref for ref, task in driver.state.alive() if task.latest.check == 0]
            seen.append((instance_of(cue.ref.id)[1], [instance_of(ref.id)[1] for ref in ready]))
        follow(runner, driver, cue)

    monkeypatch.setattr(RealTasks, "follow", watching)
    return seen


def test_redis_keeps_its_data_through_an_update_that_outlives_its_scheduler(tmp_path, launches):
    update = tmp_path / "update.toml"
    gate = tmp_path / "gate"
    # The gate holds the update half done, for as long as the test needs.
    waiting = f'until [ -e "{gate}" ]; do sleep 0.1; done\nexec redis-server'
    update.write_text(
        EXAMPLE.read_text().replace("64mb", "96mb").replace("exec redis-server", waiting)
    )
    with LocalCluster(tmp_path / "cluster") as cluster:
        with Scheduler(tmp_path, EXAMPLE, "--master", cluster.url) as first:
            primary, replica = first.settled("redis", 2)["tasks"]
            assert f"master_port:{primary['ports'][0]}" in ask(replica, "info", "replication")
            assert ask(primary, "set", "colour", "ochre") == "OK"
            first.until(lambda: ask(replica, "get", "colour") == "ochre", "replication")

            assert first.command("apply", update).returncode == 0
            first.until(lambda: len(launches) == 3, "the primary's new task")
            first.kill()

        with Scheduler(tmp_path, EXAMPLE, "--master", cluster.url) as second:
            at_rest(second)
            assert ask(replica, "get", "colour") == "ochre"
            gate.touch()
            tasks = second.settled("redis", 2)["tasks"]

            assert [task["ports"] for task in tasks] == [primary["ports"], replica["ports"]]
            for task in tasks:
                assert ask(task, "config", "get", "maxmemory").split()[1] == str(96 * 2**20)
                assert ask(task, "get", "colour") == "ochre"
            assert ask(tasks[0], "set", "colour", "teal") == "OK"
            second.until(lambda: ask(tasks[1], "get", "colour") == "teal", "replication")

    assert [index for index, _ in launches] == [0, 1, 0, 1]
    assert [ready for index, ready in launches if index == 1] == [[0], [0]]
