"""`run` and `cluster` as processes: defaults, signals, tokens and refusals."""

import json
import signal
import socket
import stat

import httpx
import pytest

from stanchion_adapters.cli.addresses import Address, listen_on
from stanchion_adapters.cli.wiring import Setup
from tests.support.scheduler import Process, Scheduler, eventually

COUNTER = """
[services.counter]
cmd = "echo start >> data/starts; exec sleep 1000"
cpus = 0.1
mem = 32
volumes = [{ path = "data", size = "1MB" }]
"""
NO_TOKEN = {"STANCHION_TOKEN": None}


@pytest.fixture(autouse=True)
def counter(folder):
    (folder / "counter.toml").write_text(COUNTER)


def starts(folder):
    return [path.read_text().count("start") for path in folder.glob("**/volumes/*/*/*/starts")]


def test_the_local_cluster_keeps_its_data_and_its_store_to_itself(folder, master):
    store = "--store", "sqlite:///mine.db"
    for count, stop in (1, signal.SIGINT), (2, signal.SIGTERM):
        with Scheduler(folder, "counter.toml", *store) as scheduler:
            scheduler.until(lambda count=count: starts(folder) == [count])
            url = scheduler.logged(r"the local cluster is at (\S+);")[1]
            unasked = httpx.post(f"{url}/api/v1/scheduler", json={}, trust_env=False)
            assert unasked.status_code == 401
            scheduler.signal(stop)
            assert scheduler.wait() == 0
    with Scheduler(folder, *store, "--master", master.url) as mixed:
        assert mixed.wait() == 3 and "holds the local cluster's state" in mixed.log
    assert not master.calls()


def test_a_stop_leaves_tasks_running_and_their_store_is_refused_to_the_local_cluster(folder):
    store = "--store", "sqlite:///mine.db"
    with Process(folder, "cluster", "--port", 0, "--agents", 1) as cluster:
        url = cluster.logged(r"the local cluster is at (\S+);")[1]
        tasks = []
        for _ in range(2):
            with Scheduler(folder, "counter.toml", *store, "--master", url) as scheduler:
                tasks.append(scheduler.settled("counter")["tasks"][0]["id"])
                assert scheduler.stop() == 0
        assert tasks[0] == tasks[1]
        eventually(lambda: starts(folder) == [1])
        assert cluster.stop() == 0
    with Scheduler(folder, *store) as mixed:
        assert mixed.wait() == 3 and "holds a real cluster's state" in mixed.log


def test_each_cluster_and_name_has_a_default_store_of_its_own():
    masters = None, "http://a:5050", "http://b:5050", "zk://me:hunter2@a/mesos", "local"
    urls = {Setup(m, None, name, None, None).store_url for m in masters for name in ("a", "../a")}
    assert len(urls) == 10
    assert all(url.count("/") == 4 and "hunter2" not in url for url in urls)


def test_a_stop_does_not_wait_for_a_master_that_hangs(folder, master):
    master.hang_next("ACCEPT")
    with Scheduler(folder, "counter.toml", "--master", master.url) as scheduler:
        scheduler.until(lambda: master.calls("ACCEPT"))
        assert scheduler.stop() == 0
    assert not master.calls("TEARDOWN")


def test_a_generated_token_is_private_and_found_by_commands(cli, folder, master, monkeypatch):
    with Scheduler(folder, "counter.toml", "--master", master.url, env=NO_TOKEN) as scheduler:
        scheduler.settled("counter")
        (card,) = (folder / "state" / "stanchion").iterdir()
        assert stat.S_IMODE(card.stat().st_mode) == 0o600
        assert json.loads(card.read_text())["token"] not in scheduler.log
        assert "STANCHION_TOKEN" in cli("scale", "counter", 0, exits=7).stderr
        assert "orphans may be missing" in cli("volumes").stderr
        monkeypatch.delenv("STANCHION_TOKEN")
        cli("scale", "counter", 0)
    assert not card.exists()


def test_a_change_is_not_sent_on_to_a_leader_on_another_host(cli, folder, master):
    options = "--master", master.url
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        # To the client, another spelling of loopback is another host.
        url = f"http://127.1:{elsewhere.getsockname()[1]}"
        with Scheduler(folder, *options, "--advertise", url) as leader:
            leader.logged("leading")
            with Scheduler(folder, *options) as standby:
                message = cli("scale", "counter", 0, "--api", standby.api, exits=4).stderr
        assert f"--api {url}" in message
        elsewhere.setblocking(False)
        with pytest.raises(BlockingIOError):
            elsewhere.accept()


def test_commands_do_not_guess_between_two_frameworks_started_here(cli, folder, master):
    with (
        Scheduler(folder, "--master", master.url, "--name", "one") as one,
        Scheduler(folder, "--master", master.url, "--name", "two") as two,
    ):
        choices = one.api, two.api
        message = cli("uninstall", "--yes", exits=2).stderr
        assert all(api in message for api in choices)
        two.until(two.status)
        assert "no volumes" in cli("volumes", "--api", two.api, "list").stdout


def test_a_log_in_json_is_json_to_its_last_line(folder, master):
    options = "--master", master.url, "--log-format", "json"
    with Scheduler(folder, "counter.toml", *options) as scheduler:
        scheduler.settled("counter")
    with Scheduler(folder, *options, "--role", "changed") as refused:
        assert refused.wait() == 3
    entries = [json.loads(line) for line in (scheduler.log + refused.log).splitlines()]
    assert ("launch", "counter-0") in {(entry["topic"], entry["subject"]) for entry in entries}
    assert entries[-1]["level"] == "error" and "the stored role" in entries[-1]["message"]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (("absent.toml",), "absent.toml: cannot be read"),
        (("--master", ""), "as a master"),
        (("--store", "mysql://me:hunter2@db/x"), "a store's URL starts with"),
        (("--role", "a b"), "Mesos does not allow"),
        (("--failover-timeout", "0"), "must be above 0"),
        (("--listen", "7070"), "expected HOST:PORT"),
    ],
)
def test_bad_options_are_refused_before_anything_is_made(folder, arguments, says):
    with Scheduler(folder, *arguments) as scheduler:
        assert scheduler.wait() == 2
    assert says in scheduler.log and "hunter2" not in scheduler.log
    assert not (folder / ".stanchion").exists()


def test_a_port_in_use_gives_way_to_a_spare_one_or_to_one_message(folder):
    with listen_on(Address("127.0.0.1", 0)) as first:
        taken = Address.of(first)
        with listen_on(taken, [taken.port, 0]) as second:
            assert Address.of(second) != taken
        with Scheduler(folder, "--listen", f":{taken.port}") as scheduler:
            assert scheduler.wait() == 4 and "cannot listen on" in scheduler.log


def test_a_command_with_no_scheduler_to_ask_says_so(cli):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        message = cli("status", "--api", Address.of(silent).url, exits=4).stderr
    assert "no scheduler answers" in message
