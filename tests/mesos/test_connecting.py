"""Finding the leader, and being let in."""

import json
import socket
from base64 import b64encode
from uuid import uuid4

import pytest
import trustme
from kazoo.security import make_digest_acl
from returns.result import Success

from stanchion.values.calls import Revive
from stanchion.values.reports import Disconnected, Subscribed
from stanchion.values.survey import Survey
from stanchion_adapters.mesos import httpx_driver
from stanchion_adapters.mesos import zookeeper as detection
from stanchion_adapters.mesos.connect import SettingsError, open_mesos
from stanchion_adapters.mesos.masters import Master, parse_masters
from tests.mesos.recordings import LINES
from tests.mesos.stub import subscribed
from tests.support.zookeeper import zookeeper  # noqa: F401

SUBSCRIBED = Subscribed("f")
httpx_only = pytest.mark.parametrize("driver", ["httpx"])


def works(client):
    assert client.subscribe() == SUBSCRIBED
    assert client.subscription.send(Revive()) == Success(None)
    assert client.mesos.survey() == Success(Survey())
    return True


def test_lists_of_masters():
    assert parse_masters("https://A:1/, b:2,http://[::1]:3,http://c") == (
        Master("a", 1, tls=True),
        Master("b", 2, tls=True),
        Master("::1", 3),
        Master("c", 80),
    )


@pytest.mark.parametrize(
    "url",
    [
        *("", "host:5050", "ftp://host:1", "http://", "http://a:1,", "http://a:port"),
        *("http://a:70000", "http://a b:1", "http://a..b:1", "http://[::1", "http://a:1/mesos"),
        *("http://me:hunter2@a:1", "zk://me:hunter2@a:2181", "zk:///mesos", "zk://a:port/mesos"),
        *("zk://a:1,/mesos", "ZK://me:hunter2@a:1/mesos"),
    ],
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(SettingsError) as raised:
        open_mesos(url, environ={})
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"USER": "me"}, "set both"),
        ({"PASSWORD": "hunter2"}, "set both"),
        ({"USER": "me", "PASSWORD": "hunter2", "PASSWORD_FILE": "f"}, "not both"),
        ({"USER": "me", "PASSWORD_FILE": "absent"}, "cannot read absent"),
        ({"CA": __file__}, "STANCHION_MESOS_CA"),
    ],
)
@httpx_only
def test_bad_settings(connect, dead_url, settings, words):
    with pytest.raises(SettingsError, match=words):
        connect(dead_url, **settings)


def test_an_unknown_driver(dead_url):
    with pytest.raises(SettingsError, match="httpx or pymesos"):
        open_mesos(dead_url, "libmesos")


@pytest.mark.parametrize("form", ["//{}/master/api/v1/scheduler", "//{}", "{}", "http://{}/x"])
def test_redirects(new_stub, connect, form):
    follower, leader = new_stub(), new_stub()
    follower.refusal = 307, b"", form.format(leader.address)
    assert works(connect(follower.url))
    assert "REVIVE" not in follower.calls


def test_a_leader_is_looked_for_afresh_each_time(new_stub, connect):
    follower, leader = new_stub(), new_stub()
    follower.refusal = 307, b"", leader.address
    client = connect(follower.url)
    assert works(client)
    leader.close()
    follower.refusal = None
    assert works(client)
    assert "REVIVE" in follower.calls


@pytest.mark.parametrize(("location", "words"), [(None, "each other"), ("//a b", "malformed")])
def test_redirects_that_lead_nowhere(stub, connect, location, words):
    stub.refusal = 307, b"", location or stub.address
    client = connect(stub.url)
    assert words in client.subscribe().cause
    assert words in client.mesos.survey().failure()


def test_masters_that_are_down_or_electing_are_passed_over(new_stub, dead_url, connect):
    electing, leader = new_stub(), new_stub()
    electing.refusal = 503, b"No leader elected"
    assert works(connect(f"{dead_url},{electing.url},{leader.url}"))
    assert electing.calls == ["SUBSCRIBE"]


def test_with_no_leader_each_master_is_named(stub, dead_url, connect):
    stub.refusal = 503, b"No leader elected"
    client = connect(f"{dead_url},{stub.url}")
    for cause in (client.subscribe().cause, client.mesos.survey().failure()):
        assert f"{dead_url}: cannot connect" in cause
        assert f"{stub.url}: HTTP 503: No leader elected" in cause


def test_a_master_that_fell_silent_is_asked_last(new_stub, connect):
    silent, other = new_stub(), new_stub()
    silent.on_subscribe = lambda e: e.stream(subscribed(heartbeat_s=0.01)).hold()
    client = connect(f"{silent.url},{other.url}")
    client.subscribe()
    assert isinstance(client.next(), Disconnected)
    assert other.calls == []
    assert works(client)
    assert silent.calls == ["SUBSCRIBE"]


@httpx_only
def test_a_survey_passes_over_a_master_that_hangs(stub, connect, cleanup, monkeypatch):
    monkeypatch.setattr(httpx_driver, "ANSWER_TIMEOUT_S", 2)
    hung = cleanup(socket.create_server(("127.0.0.1", 0)))
    client = connect(f"http://127.0.0.1:{hung.getsockname()[1]},{stub.url}")
    assert client.mesos.survey() == Success(Survey())


def test_a_master_that_we_left_is_still_asked_first(new_stub, connect):
    leader, other = new_stub(), new_stub()
    client = connect(f"{leader.url},{other.url}")
    client.subscribe()
    client.subscription.close()
    client.wait_until_idle()
    assert works(client)
    assert other.calls == []


def test_credentials_go_with_each_request_and_no_other_client(new_stub, connect, tmp_path):
    guarded, plain = new_stub(), new_stub()
    (tmp_path / "secret").write_bytes("pä:ss\r\n".encode("utf-8-sig"))
    assert works(connect(guarded.url, USER="me", PASSWORD_FILE=tmp_path / "secret"))
    assert works(connect(plain.url))
    expected = "Basic " + b64encode("me:pä:ss".encode()).decode()
    assert {headers["Authorization"] for _, headers, _ in guarded.requests} == {expected}
    assert {headers["Authorization"] for _, headers, _ in plain.requests} == {None}


def test_a_proxy_in_the_environment_is_not_used(stub, dead_url, connect, monkeypatch):
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, dead_url)
    monkeypatch.setenv("no_proxy", "")
    assert works(connect(stub.url))


@pytest.fixture
def authority(tmp_path):
    made = trustme.CA()
    made.path = tmp_path / "ca.pem"
    made.cert_pem.write_to_path(made.path)
    return made


@httpx_only
def test_tls(new_stub, connect, authority):
    stub = new_stub(authority.issue_cert("127.0.0.1"))
    client = connect(stub.url, CA=authority.path)
    assert works(client)
    client.subscription.close()
    assert stub.hung_up.wait(60)


@httpx_only
def test_a_certificate_must_be_trusted_and_for_the_host(new_stub, connect, authority):
    untrusted = new_stub(authority.issue_cert("127.0.0.1"))
    misnamed = new_stub(authority.issue_cert("other.example"))
    for client in (connect(untrusted.url), connect(misnamed.url, CA=authority.path)):
        assert "CERTIFICATE_VERIFY_FAILED" in client.subscribe().cause
        assert "CERTIFICATE_VERIFY_FAILED" in client.mesos.survey().failure()
    assert untrusted.calls == misnamed.calls == []


@httpx_only
@pytest.mark.parametrize("form", ["//{}", "{}", "http://{}"])
def test_a_redirect_never_turns_tls_off(new_stub, connect, authority, form):
    certificate = authority.issue_cert("127.0.0.1")
    follower, leader = new_stub(certificate), new_stub(certificate)
    follower.refusal = 307, b"", form.format(leader.address)
    assert works(connect(follower.url, CA=authority.path))


def contend(client, path, sequence, stub):
    recorded = next(line for line in LINES["master-failover"] if "data" in line)
    info = json.loads(recorded["data"]["json.info_0000000000"])
    info["address"]["port"] = stub.server_port
    client.create(f"{path}/json.info_{sequence:010}", json.dumps(info).encode(), makepath=True)


def test_the_leader_is_found_in_zookeeper(zookeeper, new_stub, connect):  # noqa: F811
    path, first, second = f"/{uuid4()}/mesos", new_stub(), new_stub()
    client = connect(f"zk://{zookeeper.hosts}{path}")
    assert "no master is registered" in client.subscribe().cause
    with zookeeper.client() as zk:
        contend(zk, path, 10, second)
        contend(zk, path, 9, first)
        for foreign in ("log_replicas", "a-scheduler", "info_0000000001", "json.info_0000000002"):
            zk.create(f"{path}/{foreign}", b"\x0a\xff")
        assert works(client)
        assert second.calls == []
        zk.delete(f"{path}/json.info_0000000009")
        assert works(client)
        assert "REVIVE" in second.calls


@httpx_only
def test_zookeeper_credentials_and_tls(zookeeper, new_stub, connect, authority):  # noqa: F811
    path, stub = f"/{uuid4()}", new_stub(authority.issue_cert("127.0.0.1"))
    acl = [make_digest_acl("me", "p@ss", all=True)]
    with zookeeper.client(auth_data=[("digest", "me:p@ss")], default_acl=acl) as zk:
        contend(zk, path, 1, stub)
    assert works(connect(f"zk://me:p@ss@{zookeeper.hosts}{path}", CA=authority.path))
    cause = connect(f"zk://me:wrong@{zookeeper.hosts}{path}").subscribe().cause
    assert cause == f"zk://{zookeeper.hosts}{path}: not allowed to read it"


def test_zookeeper_being_down_is_a_disconnection(dead_url, connect, monkeypatch):
    monkeypatch.setattr(detection, "TIMEOUT_S", 0.2)
    client = connect(dead_url.replace("http", "zk") + "/mesos")
    assert "ZooKeeper does not answer" in client.subscribe().cause
