"""The HTTP front: its refusals, its timers and its faults."""

import shutil
import ssl
import subprocess

import httpx
import pytest

from stanchion_contracts.master.server import FakeMasterServer
from tests.master.client import (
    Client,
    http_client,
    launch,
    scalar,
    sent_so_far,
    subscribe_call,
    task_info,
    wait_until,
)

PATH = "/api/v1/scheduler"
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def shared():
    with FakeMasterServer(1) as running:
        yield running


@pytest.fixture
def client(shared):
    with Client(shared.url) as subscribed:
        yield subscribed
        subscribed.call("TEARDOWN")


@pytest.fixture
def server():
    with FakeMasterServer(1) as running:
        yield running


@pytest.mark.parametrize(
    ("request_", "status", "said"),
    [
        ({"content": "{}"}, 400, "Expecting 'Content-Type'"),
        ({"content": "{", "headers": JSON}, 400, "Failed to parse body"),
        ({"content": b'{"type": "\xff"}', "headers": JSON}, 400, "Failed to parse body"),
        ({"content": '{"a":' + "[" * 100_000, "headers": JSON}, 400, "Failed to parse body"),
        ({"json": {"type": 1}}, 400, "Failed to convert"),
        ({"json": {"type": "KILL", "kill": {}}}, 400, "Failed to convert"),
        ({"json": {"type": "revive"}}, 400, "Expecting 'type'"),
        ({"json": {"type": "REVIVE", "frameworkId": {"value": "x"}}}, 400, "'framework_id'"),
        ({"json": subscribe_call(id={"value": "x"})}, 400, "differs from"),
        ({"json": subscribe_call(), "headers": {"Accept": "text/html"}}, 406, "'Accept'"),
        ({"json": subscribe_call(), "headers": {"Mesos-Stream-Id": "x"}}, 400, "should not"),
        ({"json": subscribe_call(), "headers": {"Host": "example.test"}}, 403, "loopback"),
    ],
)
def test_a_bad_request_is_refused(shared, request_, status, said):
    with http_client(shared.url) as http:
        response = http.post(PATH, **request_)
    assert (response.status_code, said in response.text) == (status, True)


@pytest.mark.parametrize(
    ("info", "said"),
    [
        ({"role": "db"}, "'FrameworkInfo.role' must not be set"),
        ({"capabilities": [{"type": "MULTIROLE"}]}, "'FrameworkInfo.roles' must not be set"),
        ({"roles": ["a", "a"]}, "duplicate"),
        ({"roles": ["a b"]}, "invalid role"),
        ({"failover_timeout": "1e10"}, "failover_timeout (1e+10) is invalid"),
    ],
)
def test_a_bad_framework_gets_an_error_event(shared, info, said):
    with Client(shared.url, **info) as client:
        assert said in client.first["error"]["message"]
        assert list(client.events) == []


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"command": None}, "CommandInfo or ExecutorInfo"),
        ({"command": {"environment": {"variables": [{"name": "A"}]}}}, "must have a value"),
        ({"resources": [scalar("cpus", 0.0001)]}, "Invalid scalar"),
        ({"resources": [scalar("cpus", 1, allocation_info={"role": "web"})]}, "role 'web'"),
        ({"resources": [scalar("cpus", 1, role="db", reservation={"role": "db"})]}, "must not"),
        ({"health_check": {"type": "HTTP"}}, "invalid health check"),
        (
            {"container": {"type": "MESOS", "volumes": [{"container_path": "x", "mode": "RW"}]}},
            "host_path",
        ),
    ],
)
def test_a_malformed_task_is_an_error(client, fields, said):
    (offer,) = client.offers()
    client.accept(offer, launch(task_info(offer, "bad", **fields)))
    status = client.status()
    assert (status["state"], said in status["message"]) == ("TASK_ERROR", True)


def test_imaginary_tasks_start_pass_their_checks_and_die_at_once(client):
    (offer,) = client.offers()
    check = {"type": "TCP", "tcp": {"port": 1}}
    client.accept(offer, launch(task_info(offer, "t", health_check=check, check=check)))
    *_, ready = [client.status() for _ in range(4)]
    assert (ready["healthy"], ready["check_status"]["tcp"]) == (True, {"succeeded": True})
    client.call("KILL", {"task_id": {"value": "t"}})
    assert [client.status()["state"] for _ in range(2)] == ["TASK_KILLING", "TASK_KILLED"]


def test_held_tasks_stay_in_staging_and_unacknowledged_updates_are_resent(server):
    server.hold_tasks()
    with Client(server.url) as client:
        (offer,) = client.offers()
        client.accept(offer, launch(task_info(offer, "t")))
        client.call("RECONCILE", {})
        assert client.status()["state"] == "TASK_STAGING"
        server.release_tasks()
        first = client.next("UPDATE")["status"]
        server.advance(10)
        assert client.status()["uuid"] == first["uuid"]


def test_time_passes_by_itself():
    with FakeMasterServer(1, heartbeat_s=0.01) as server:
        with Client(server.url, failover_timeout=0.05) as client:
            (offer,) = client.offers()
            client.accept(offer, refuse_s=0.05)
            assert client.offers()[0]["id"] != offer["id"]
            assert [client.next("HEARTBEAT") for _ in range(3)] == [None] * 3
        wait_until(lambda: server.state.removed)


def test_calls_can_fail_be_lost_or_hang_and_are_all_logged(server):
    with Client(server.url) as client:
        server.fail_next("TEARDOWN", 500)
        server.lose_next("TEARDOWN")
        server.hang_next("TEARDOWN", applied=True)
        assert [client.call("TEARDOWN").status_code for _ in range(2)] == [500, 202]
        assert not server.state.removed
        with pytest.raises(httpx.ReadTimeout):
            client.call("TEARDOWN", timeout=httpx.Timeout(60, read=0.1))
        wait_until(lambda: server.state.removed)
    assert [each.status for each in server.calls("TEARDOWN")] == [500, 202, None]


def test_a_silenced_stream_carries_nothing(server):
    with Client(server.url) as client:
        sent_so_far(server, client.stream_id, client.events)
        server.silence_streams()
        server.advance(60)
        assert client.call("KILL", {"task_id": {"value": "t"}}).status_code == 202
        server.close_streams()
        assert list(client.events) == []


def test_tasks_survive_a_failover(server):
    with Client(server.url) as client:
        (offer,) = client.offers()
        client.accept(offer, launch(task_info(offer, "t")))
        server.fail_over()
        assert client.call("REVIVE").status_code == 403
    with Client(server.url, client.framework_id["value"]) as again:
        assert again.status()["state"] == "TASK_STARTING"


def test_a_follower_redirects(server, shared):
    server.redirect_to(shared.url)
    with http_client(server.url, follow_redirects=True) as http:
        answer = http.post("/api/v1", json={"type": "GET_MASTER"}).json()
        location = http.get("/redirect", follow_redirects=False).headers["location"]
    assert answer["get_master"]["master_info"]["id"] == shared.state.name
    assert f"http:{location}" == shared.url


def test_credentials_are_checked():
    with (
        FakeMasterServer(1, credentials=("ops", "secret")) as server,
        http_client(server.url) as http,
    ):
        refused = http.post(PATH, json=subscribe_call(), auth=("ops", "wrong"))
        assert refused.headers["www-authenticate"] == 'Basic realm="mesos-master-scheduler"'
        assert http.get("/state").status_code == 401
        other = http.post(PATH, json=subscribe_call(principal="other"), auth=("ops", "secret"))
        assert "does not match principal 'other'" in other.text
        with Client(server.url, options={"auth": ("ops", "secret")}) as client:
            assert client.offers()


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_tls(tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=master"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    trusting = {"verify": ssl.create_default_context(cafile=certificate)}
    with (
        FakeMasterServer(1, tls=(certificate, key)) as server,
        Client(server.url, options=trusting) as client,
    ):
        assert server.url.startswith("https:")
        assert client.offers()
