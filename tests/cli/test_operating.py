"""An operator's commands, against a scheduler process and the fake master."""

import json
import signal

import pytest

from stanchion_contracts.master import partition_agent
from tests.support.scheduler import Process, Scheduler, eventually

SERVICES = """
[services."web/[red]front"]
cmd = "serve"
cpus = 0.1
mem = 32
instances = 2
env = { PASSWORD = "hunter2" }

[services.db]
cmd = "store"
cpus = 0.1
mem = 32
instances = 2
volumes = [{ path = "data", size = "10MB" }]
"""
WEB = "web/[red]front"


@pytest.fixture
def scheduler(folder, master):
    """Commands find it because it was started in their folder."""
    (folder / "services.toml").write_text(SERVICES)
    with Scheduler(folder, "services.toml", "--master", master.url) as running:
        running.settled(WEB)
        running.settled("db")
        yield running


def volumes(cli):
    return {v["id"]: v["state"] for v in json.loads(cli("volumes", "--json").stdout)}


def volumes_in(master):
    agents = master.state.agents.values()
    return {resource.volume.id for agent in agents for resource in agent.kept if resource.volume}


def task_ids(scheduler, name):
    return {task["id"] for task in scheduler.settled(name)["tasks"]}


def test_applying_scaling_restarting_and_removing(cli, folder, scheduler):
    assert [WEB, "2/2", "running"] in (
        line.split()[:3] for line in cli("status").stdout.split("\n")
    )
    first = task_ids(scheduler, WEB)

    (folder / "new.toml").write_text(SERVICES.replace("hunter2", "hunter3"))
    dry = cli("apply", "new.toml", "--dry-run").stdout
    assert "env.PASSWORD: changed (hidden)" in dry and "= db: unchanged" in dry
    assert task_ids(scheduler, WEB) == first
    assert f"{WEB}: running, 2 of 2 ready" in cli("apply", "new.toml", "--wait").stdout
    second = task_ids(scheduler, WEB)
    assert not first & second

    cli("restart", WEB, 0, "--wait")
    assert len(second & task_ids(scheduler, WEB)) == 1
    cli("scale", WEB, 3, "--wait")
    (web,) = json.loads(cli("status", WEB, "--json").stdout)["services"]
    assert [task["state"] for task in web["tasks"]] == ["ready"] * 3

    assert cli("remove", WEB, "--wait").stdout.endswith(f"{WEB}: removed\n")
    assert WEB not in cli("status").stdout
    assert "there is no service" in cli("scale", WEB, 1, exits=3).stderr
    assert "hunter" not in dry + scheduler.log


def test_a_wait_that_runs_out_says_what_holds_the_service_up(cli, folder, scheduler):
    (folder / "big.toml").write_text('[services.big]\ncmd = "x"\ncpus = 99\nmem = 32\n')
    assert "big is held up" in cli("apply", "big.toml", "--wait", "--timeout", 0, exits=8).stdout
    eventually(lambda: "cpus: needs 99" in cli("explain", "big").stdout)
    assert json.loads(cli("explain", "big", "--json").stdout)[0]["hold"] == "no-fit"


def test_data_is_destroyed_only_after_it_is_listed_and_agreed_to(cli, master, scheduler):
    zero, one = volumes(cli)
    assert "still uses its volumes" in cli("volumes", "destroy", one, "--yes", exits=3).stderr
    cli("scale", "db", 1, "--wait")
    for command in ("volumes", "destroy", one), ("replace", "db", 1), ("uninstall",):
        for answer in "n\n", "\n", "":
            assert one in cli(*command, input=answer, exits=1).stdout
    assert volumes(cli) == {zero: "proven", one: "spare"}

    assert zero not in cli("volumes", "destroy", one, input="y\n").stdout
    eventually(lambda: volumes_in(master) == {zero})
    assert zero in cli("replace", "db", 0, "--yes", "--wait").stdout
    eventually(lambda: zero not in volumes_in(master))
    assert len(volumes_in(master)) == 1


def test_uninstalling_through_a_standby_ends_both_until_recover(cli, folder, master, scheduler):
    options = "--master", master.url
    with Scheduler(folder, *options) as standby:
        standby.logged("standing by")
        assert "is uninstalled" in cli("uninstall", "--yes", "--api", standby.api).stdout
        assert (scheduler.wait(), standby.wait()) == (0, 6)
    assert not volumes_in(master) and not master.state.frameworks
    cli("recover", *options)
    with Scheduler(folder, "services.toml", *options) as again:
        again.settled("db", 2)


def test_an_uninstall_waits_for_a_lost_agent_unless_it_is_forced(cli, master, scheduler):
    master.apply(partition_agent, scheduler.settled("db")["tasks"][0]["agent"])
    assert "--force" in cli("uninstall", "--yes", "--timeout", 0, exits=8).stderr
    assert "is uninstalled" in cli("uninstall", "--yes", "--force").stdout


def test_recover_rebuilds_a_lost_store_and_nothing_restarts(cli, folder, master, scheduler):
    options = "--master", master.url
    before = task_ids(scheduler, WEB), task_ids(scheduler, "db"), volumes(cli)
    assert f"{scheduler.api} leads" in cli("recover", *options, exits=3).stderr
    assert scheduler.stop() == 0
    options += ("--store", "sqlite:///new.db")

    assert "Would write 6 records" in cli("recover", *options, "--dry-run").stdout
    with Scheduler(folder, "services.toml", *options) as refused:
        assert refused.wait() == 5 and "stanchion recover" in refused.log
    assert "Wrote 6 records" in cli("recover", *options).stdout
    assert "nothing to recover" in cli("recover", *options).stdout
    with Scheduler(folder, "services.toml", *options) as again:
        assert (task_ids(again, WEB), task_ids(again, "db"), volumes(cli)) == before


def test_a_watch_prints_each_change_and_ends_on_ctrl_c(cli, folder, scheduler):
    with Process(folder, "status", "db", "--watch", "--json") as watch:
        watch.logged('"wanted":2')
        cli("scale", "db", 1)
        watch.logged('"wanted":1')
        watch.signal(signal.SIGINT)
        assert watch.wait() == 0


def test_a_service_may_be_named_as_marathon_spells_it(cli, scheduler):
    assert cli("status", "/db", "--json").stdout == cli("status", "db", "--json").stdout != ""
