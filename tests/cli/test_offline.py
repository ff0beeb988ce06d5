"""The commands that need no scheduler."""

import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from stanchion import StanQueue
from stanchion_adapters.cli import COMMANDS
from stanchion_adapters.cli.failures import Exit
from stanchion_contracts.queues.monitor import FakeMonitor
from tests.support.scheduler import Process

NAMES = [name for part in COMMANDS.values() for name in part]
MANUAL = Path(__file__).parents[2] / "docs" / "cli.md"
WEB = '[services.web]\ncmd = "serve"\ncpus = 3\nmem = 32\ninstances = 4\nports = ["http"]\n'


def offer(agent, role="*", allocated_to=None):
    ports = {"range": [{"begin": 31000, "end": 31009}]}
    return {
        "id": {"value": f"offer-{agent}"},
        "agent_id": {"value": agent},
        "hostname": f"host-{agent}",
        **({"allocation_info": {"role": allocated_to}} if allocated_to else {}),
        "resources": [
            {"name": "cpus", "type": "SCALAR", "scalar": {"value": 4}, "role": role},
            {"name": "mem", "type": "SCALAR", "scalar": {"value": 1024}},
            {"name": "ports", "type": "RANGES", "ranges": ports},
        ],
    }


@pytest.mark.parametrize("name", NAMES)
def test_every_command_has_help_and_is_in_the_manual(cli, name):
    assert "Usage:" in cli(name, "--help").output
    assert f"stanchion {name}" in MANUAL.read_text()


def test_the_manual_lists_every_exit_status():
    assert all(f"\n| {status.value} |" in MANUAL.read_text() for status in Exit)


def test_help_loads_neither_the_core_nor_an_adapter():
    script = (
        "import sys; from stanchion_adapters.cli import main;"
        "main(['--help'], standalone_mode=False);"
        "assert not {'stanchion', 'httpx', 'uvicorn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_check_reports_every_problem_at_once(cli, folder):
    (folder / "good.toml").write_text(WEB)
    (folder / "bad.toml").write_text(
        '[services.db]\ncmd = "x"\ncpus = 1\nmem = 32\ninstanses = 2\n'
    )
    assert "1 service in 1 file" in cli("check", "good.toml").output
    message = cli("check", "good.toml", "bad.toml", "absent.json", exits=2).stderr
    assert "bad.toml: services.db.instanses" in message and "instances" in message
    assert "absent.json: cannot be read" in message


def test_plan_prints_what_fits_and_why_the_rest_does_not(cli, folder):
    (folder / "web.toml").write_text(WEB)
    (folder / "offers.json").write_text(json.dumps([offer("a1")]), "utf-8-sig")
    plan = json.loads(cli("plan", "web.toml", "--offers", "offers.json", "--json").stdout)
    assert plan.pop("seconds") > 0
    assert plan == {
        "placed": [{"service": "web", "instance": 0, "agent": "a1", "ports": [31000]}],
        "unplaced": [{"service": "web", "count": 3, "reasons": ["1 agent: cpus: needs 3, has 1"]}],
    }
    text = cli("plan", "web.toml", "--offers", "offers.json").stdout
    assert "web: no room for 3 instances" in text and "Placed 1 of 4 instances" in text


def test_plan_for_a_role_uses_only_what_that_role_would_be_offered(cli, folder):
    (folder / "web.toml").write_text(WEB)
    offers = [offer("parent", "eng"), offer("other", "en"), offer("theirs", allocated_to="ops")]
    (folder / "offers.json").write_text(json.dumps([*offers, offer("free")]))
    result = cli("plan", "web.toml", "--offers", "offers.json", "--role", "eng/web", "--json")
    assert {each["agent"] for each in json.loads(result.stdout)["placed"]} == {"parent", "free"}


def test_plan_on_a_master_changes_nothing(cli, folder, master):
    (folder / "web.toml").write_text(WEB)
    plan = json.loads(cli("plan", "web.toml", "--master", master.url, "--json").stdout)
    assert (len(plan["placed"]), plan["unplaced"][0]["count"]) == (3, 1)
    assert not master.calls() and not master.state.frameworks
    master.be_unavailable()
    assert "No leader elected" in cli("plan", "web.toml", "--master", master.url, exits=4).stderr


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ((), "either --offers or --master"),
        (("--offers", "absent.json"), "absent.json: cannot be read"),
        (("--offers", "web.toml"), "web.toml: "),
        (("--master", "ftp://host"), "cannot use 'ftp://host' as a master"),
    ],
)
def test_plan_refuses_bad_input_in_one_message(cli, folder, arguments, says):
    (folder / "web.toml").write_text(WEB)
    assert says in cli("plan", "web.toml", *arguments, exits=2).stderr


@pytest.fixture
def monitor(folder):
    with FakeMonitor() as server:
        server.queue = StanQueue((server.url,), "jobs", "durable", "group")
        (folder / "scaled.yaml").write_text(f"""
            apiVersion: keda.sh/v1alpha1
            kind: ScaledObject
            metadata: {{name: worker}}
            spec:
              scaleTargetRef: {{name: worker}}
              triggers:
                - type: stan
                  metadata:
                    natsServerMonitoringEndpoint: {server.url.removeprefix("http://")}
                    subject: jobs
                    durableName: durable
                    queueGroup: group
                    lagThreshold: "10"
        """)
        yield server


def test_lag_is_the_count_from_zero_or_null_with_a_failing_status(cli, monitor):
    monitor.set_backlog(monitor.queue, 25)
    known = json.loads(cli("lag", "scaled.yaml", "--json").stdout)
    assert known == {"lag": 25, "active": True, "replicas": 3}
    assert cli("lag", "scaled.yaml").stdout.startswith("Lag 25, active.")
    assert "'worker'" in cli("lag", "scaled.yaml", "--service", "other", exits=2).stderr
    monitor.down = True
    unknown = cli("lag", "scaled.yaml", "--json", exits=4)
    assert json.loads(unknown.stdout) == {"lag": None, "active": False, "replicas": 0}
    assert "is unknown" in unknown.stderr


def test_lag_is_served_to_keda_and_fails_while_it_is_unknown(folder, monitor):
    with Process(folder, "lag", "scaled.yaml", "--serve", "127.0.0.1:0") as server:
        url = server.logged(r"listening on (\S+)\n")[1]

        def ask():
            response = httpx.get(url, trust_env=False, timeout=60)
            return response.status_code, response.json()["lag"]

        monitor.set_backlog(monitor.queue, 25)
        assert ask() == (200, 25)
        monitor.set_backlog(monitor.queue, 0)
        assert ask() == (200, 0)
        monitor.down = True
        assert ask() == (503, None)
        assert server.stop() == 0
