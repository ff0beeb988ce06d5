"""Tasks on the local cluster, as a scheduler sees them over HTTP."""

import json
import os
import signal
import sys
import tarfile
import zipfile
from itertools import count
from pathlib import Path

import pytest

from stanchion_contracts.local import home
from stanchion_contracts.local.cluster import LocalCluster
from tests.local.processes import is_alive, read_pid
from tests.master.client import Client, launch, task_info, wait_until

SERIALS = count()
QUICKLY = {"delay_seconds": 0, "interval_seconds": 0.05}
SERVE = f"exec {sys.executable} -m http.server --bind 127.0.0.1"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LocalCluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


class Bench:
    def __init__(self, cluster, client):
        self.cluster, self.client = cluster, client
        self.offers = client.offers()
        self.id = f"task-{next(SERIALS)}"
        self.sandbox = cluster.sandboxes / client.framework_id["value"] / self.id

    def port(self, agent=0):
        (ports,) = (each for each in self.offers[agent]["resources"] if each["name"] == "ports")
        return ports["ranges"]["range"][0]["begin"]

    def start(self, shell="sleep 300", **fields):
        self.client.accept(
            self.offers[0], launch(task_info(self.offers[0], self.id, shell, **fields))
        )

    def outcome(self, shell="true", **fields):
        self.start(shell, **fields)
        return self.client.status_after_running()

    def kill(self):
        self.client.call("KILL", {"task_id": {"value": self.id}})


@pytest.fixture
def bench(cluster):
    with Client(cluster.url) as client:
        yield Bench(cluster, client)
        client.call("TEARDOWN")
    wait_until(lambda: not cluster.server.state.alive())


def test_output_goes_to_the_sandbox(bench):
    status = bench.outcome('echo "$MESOS_SANDBOX"; pwd -P; echo trouble >&2')
    assert status["state"] == "TASK_FINISHED"
    here = [str(bench.sandbox), str(bench.sandbox.resolve())]
    assert (bench.sandbox / "stdout").read_text().splitlines() == here
    assert (bench.sandbox / "stderr").read_text() == "trouble\n"


def test_an_exit_status_is_reported(bench):
    status = bench.outcome("exit 3")
    assert (status["state"], status["message"]) == ("TASK_FAILED", "Command exited with status 3")


def test_argv_and_environment_arrive_as_given_and_the_hosts_secrets_do_not(bench, monkeypatch):
    monkeypatch.setenv("STANCHION_TOKEN", "secret")
    show = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ)]))"
    command = {
        "shell": False,
        "value": sys.executable,
        "arguments": ["python", "-c", show, "a b", "$HOME"],
        "environment": {"variables": [{"name": "odd.name", "value": "é $x"}]},
    }
    assert bench.outcome(command=command)["state"] == "TASK_FINISHED"
    arguments, env = json.loads((bench.sandbox / "stdout").read_text())
    assert arguments == ["a b", "$HOME"]
    assert env["odd.name"] == "é $x"
    assert "STANCHION_TOKEN" not in env


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"container": {"type": "DOCKER", "docker": {"image": "nginx"}}}, "the image nginx"),
        ({"command": {"shell": False, "value": "no-such-program"}}, "no-such-program"),
        ({"command": {"value": "true\0"}}, "null byte"),
        ({"command": {}}, "no command"),
        ({"command": {"value": "true", "uris": [{"value": "/no/such/file"}]}}, "/no/such/file"),
        ({"command": {"value": "true", "uris": [{"value": "hdfs:///a"}]}}, "cannot fetch hdfs"),
        (
            {"command": {"value": "true", "uris": [{"value": __file__, "output_file": "../x"}]}},
            "a path in the sandbox",
        ),
    ],
)
def test_a_task_that_cannot_launch_says_why(bench, fields, said):
    bench.start(**fields)
    status = bench.client.status()
    assert (status["state"], status["reason"]) == ("TASK_FAILED", "REASON_CONTAINER_LAUNCH_FAILED")
    assert said in status["message"]


def test_a_kill_lets_the_task_finish_its_work(bench):
    bench.start(
        "trap 'echo done > flushed; exit 0' TERM; echo $$ > pid; sleep 300 & wait",
        kill_policy={"grace_period": {"nanoseconds": 60 * 10**9}},
    )
    read_pid(bench.sandbox / "pid")
    bench.kill()
    assert bench.client.status_after_running()["state"] == "TASK_KILLING"
    assert bench.client.status()["state"] == "TASK_KILLED"
    assert (bench.sandbox / "flushed").read_text() == "done\n"


def test_a_task_that_ignores_a_kill_dies_with_its_children_after_the_grace(bench):
    policy = {"grace_period": {"nanoseconds": 10**8}}
    bench.start("trap '' TERM; sleep 300 & echo $! > pid; wait", kill_policy=policy)
    child = read_pid(bench.sandbox / "pid")
    bench.kill()
    bench.client.status_after_running()
    assert "signal Killed" in bench.client.status()["message"]
    wait_until(lambda: not is_alive(child))


def test_a_process_killed_from_outside_fails_and_takes_its_children(bench):
    bench.start("sleep 300 & echo $! > child; echo $$ > pid; wait")
    os.kill(read_pid(bench.sandbox / "pid"), signal.SIGKILL)
    assert bench.client.status_after_running()["state"] == "TASK_FAILED"
    wait_until(lambda: not is_alive(read_pid(bench.sandbox / "child")))


def test_files_are_fetched_and_unpacked(bench, tmp_path):
    (tmp_path / "tool").write_text("#!/bin/sh\necho ran\n")
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "tool", "from-tar")
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("from-zip", "zipped")
    uris = [
        {"value": str(tmp_path / "tool"), "executable": True, "output_file": "bin/tool"},
        {"value": (tmp_path / "a.tar.gz").as_uri()},
        {"value": str(tmp_path / "b.zip")},
        {"value": f"{bench.cluster.url}/version"},
    ]
    command = {"value": "bin/tool && test -f from-tar && cat from-zip version", "uris": uris}
    assert bench.outcome(command=command)["state"] == "TASK_FINISHED"
    assert (bench.sandbox / "stdout").read_text() == 'ran\nzipped{"version":"1.12.0"}'


def test_a_failed_download_does_not_quote_its_uri(bench):
    uris = [{"value": f"{bench.cluster.url}/missing?token=secret"}]
    message = bench.outcome(command={"value": "true", "uris": uris})["message"]
    assert "missing gave HTTP 404" in message
    assert "secret" not in message


def test_a_task_that_turns_unhealthy_is_killed_after_enough_failures(bench):
    check = {"type": "COMMAND", "command": {"value": "test -e ok"}, "consecutive_failures": 2}
    bench.start(
        "sleep 0.2; touch ok; sleep 300",
        health_check=check | QUICKLY | {"grace_period_seconds": 300},
    )
    assert bench.client.status_after_running()["healthy"] is True
    (bench.sandbox / "ok").unlink()
    statuses = [bench.client.status() for _ in range(4)]
    assert [(each["state"], each.get("healthy")) for each in statuses] == [
        ("TASK_RUNNING", False),
        ("TASK_RUNNING", False),
        ("TASK_KILLING", None),
        ("TASK_KILLED", False),
    ]


def test_a_check_that_hangs_has_failed(bench):
    check = {"type": "COMMAND", "command": {"value": "sleep 300"}, "timeout_seconds": 0.05}
    status = bench.outcome("sleep 300", health_check=check | QUICKLY | {"grace_period_seconds": 0})
    assert status["healthy"] is False


@pytest.mark.parametrize("kind", ["HTTP", "TCP"])
def test_a_network_health_check_passes_once_the_task_listens(bench, kind):
    check = {"type": kind, kind.lower(): {"port": bench.port()}, "grace_period_seconds": 300}
    assert bench.outcome(f"{SERVE} {bench.port()}", health_check=check | QUICKLY)["healthy"] is True


def test_readiness_reports_each_change(bench):
    check = {"type": "HTTP", "http": {"port": bench.port(), "path": "/ready"}} | QUICKLY
    status = bench.outcome(f"{SERVE} {bench.port()}", check=check)
    assert status["check_status"]["http"] == {"status_code": 404}
    (bench.sandbox / "ready").touch()
    assert bench.client.status()["check_status"]["http"] == {"status_code": 200}


def test_old_sandboxes_are_removed_but_not_what_they_link_to(bench, monkeypatch, tmp_path):
    (tmp_path / "kept").touch()
    monkeypatch.setattr(home, "ENDED_SANDBOXES_MAX", 0)
    mount = {"container_path": "data", "host_path": str(tmp_path), "mode": "RW"}
    status = bench.outcome("test -e data/kept", container={"type": "MESOS", "volumes": [mount]})
    assert status["state"] == "TASK_FINISHED"
    wait_until(lambda: not bench.sandbox.exists())
    assert Path(tmp_path / "kept").exists()
