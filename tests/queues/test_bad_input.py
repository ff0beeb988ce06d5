"""Whatever a monitor answers and however it is addressed, a read ends in a reading."""

import asyncio
import copy
import logging
import ssl
import subprocess
import sys

import pytest
import trustme
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from stanchion.scaling.readings import Backlog, Unknown
from stanchion.values.autoscaling import JetStreamQueue, StanQueue, TlsFiles
from stanchion_adapters.queues.answers import read_channelsz, read_jsz
from stanchion_adapters.queues.monitors import Monitors
from stanchion_adapters.queues.polling import ANSWER_BYTES_MAX
from stanchion_contracts.queues.monitor import FakeMonitor, Role
from tests.queues.test_recordings import JETSTREAM, STAN

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=5,
)


@pytest.fixture
def node():
    with FakeMonitor() as monitor:
        yield monitor


def orders(*monitors, **options):
    return StanQueue(monitors, "orders", "dur", "workers", **options)


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


@st.composite
def damaged(draw, recording):
    body = copy.deepcopy(recording["body"])
    container, key = draw(st.sampled_from(list(slots(body))))
    if draw(st.booleans()):
        del container[key]
    else:
        container[key] = draw(json_values)
    return body


@given(damaged(STAN["online_lag_three_members"]))
def test_a_damaged_channel_is_unknown_or_within_what_is_retained(body):
    reading = read_channelsz(body, durable_name="dur", queue_group="workers")
    assert isinstance(reading, Unknown) or 0 <= reading.lag <= body["msgs"]


@given(damaged(JETSTREAM["cluster_leader"]))
def test_a_damaged_stream_is_unknown_or_within_what_is_retained(body):
    reading = read_jsz(body, stream="ORDERS", consumer="workers")
    assert isinstance(reading, Unknown) or 0 <= reading.lag <= 50


@settings(max_examples=40)
@given(body=st.binary() | json_values, status=st.sampled_from([200, 200, 301, 404, 503]))
def test_an_arbitrary_answer_is_unknown(node, body, status):
    node.set_page("/streaming/channelsz", body, status)
    node.set_page("/jsz", body, status)
    assert isinstance(Monitors().read(orders(node.url)), Unknown)
    assert isinstance(Monitors().read(JetStreamQueue((node.url,), "ORDERS", "workers")), Unknown)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        pytest.param(b" " * (ANSWER_BYTES_MAX + 1), "over 16 MiB", id="huge"),
        pytest.param(b'{"x":' + b"[" * 200_000, "not answer with JSON", id="deep"),
        pytest.param(b'{"msgs":1,"last_seq":' + b"9" * 9000 + b"}", "last_seq", id="long number"),
        (b'{"msgs":-1,"last_seq":5}', "msgs"),
        (b'{"msgs":5}', "last_seq"),
    ],
)
def test_the_cause_says_what_was_wrong_with_the_answer(node, body, cause):
    node.set_page("/streaming/channelsz", body)
    assert cause in Monitors().read(orders(node.url)).cause


@pytest.mark.parametrize(
    "url",
    [
        "ops:hunter2@127.0.0.1:{port}",
        "http://ops:hunter2@127.0.0.1:99999",
        "http://127.0.0.1:{port}/hunter2@127.0.0.1:{port}",
        "http://127.0.0.1:{port}#hunter2@127.0.0.1:{port}",
        "http://ops:hunter2@[::::]:{port}",
    ],
)
def test_an_invalid_url_is_neither_tried_nor_repeated(node, url):
    reading = Monitors().read(orders(url.format(port=node.url.rpartition(":")[2])))
    assert reading == Unknown("no serving node answered (a monitor: its URL is invalid)")
    assert not node.requests


def test_a_password_stays_out_of_the_log(node, caplog):
    with caplog.at_level(logging.DEBUG):
        Monitors().read(orders(node.url.replace("//", "//ops:hunter2@")))
    assert "/streaming/serverz" in caplog.text
    assert "hunter2" not in caplog.text


def test_a_proxy_in_the_environment_is_not_used(node, monkeypatch):
    with FakeMonitor() as proxy:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert isinstance(Monitors().read(orders(node.url)), Backlog)
        assert not proxy.requests


def test_a_monitor_may_sit_under_a_path(node):
    node.set_page("/nats/streaming/serverz", {"state": "STANDALONE"})
    node.set_page("/nats/streaming/channelsz", {"msgs": 4, "last_seq": 4})
    assert Monitors().read(orders(f"{node.url}/nats")).lag == 4


def test_a_silent_node_does_not_hold_up_the_serving_one(node):
    with FakeMonitor() as silent:
        silent.delay_s = 3600
        queue = orders(silent.url, node.url)
        node.set_backlog(queue, 5)
        assert Monitors(timeout_s=3600).read(queue).lag == 5


def test_the_node_that_holds_a_partitioned_channel_is_believed(node):
    with FakeMonitor() as holder:
        holder.delay_s = 0.1
        queue = orders(node.url, holder.url)
        holder.set_backlog(queue, 5)
        assert Monitors(30).read(queue).lag == 5


def test_the_cause_names_each_node(node):
    node.role = Role.STANDBY
    assert Monitors().read(orders(node.url)) == Unknown(
        f"no serving node answered ({node.url.removeprefix('http://')}: "
        "not the serving node: its state is 'FT_STANDBY')"
    )


def test_a_read_works_inside_an_event_loop(node):
    async def read():
        return Monitors().read(orders(node.url))

    assert isinstance(asyncio.run(read()), Backlog)


def test_running_out_of_file_descriptors_is_unknown(node, monkeypatch):
    def exhausted():
        raise OSError(24, "Too many open files")

    monkeypatch.setattr(asyncio.events, "new_event_loop", exhausted)
    assert "Too many open files" in Monitors().read(orders(node.url)).cause


def test_tls_checks_the_server_and_presents_the_client(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    client = authority.issue_cert("scheduler.test")
    files = TlsFiles(*(str(tmp_path / name) for name in ("ca.pem", "cert.pem", "key.pem")))
    authority.cert_pem.write_to_path(files.ca_file)
    client.cert_chain_pems[0].write_to_path(files.cert_file)
    client.private_key_pem.write_to_path(files.key_file)
    with FakeMonitor(tls=context) as node:

        def read(tls):
            return Monitors(30).read(orders(node.url, tls=tls))

        assert isinstance(read(files), Backlog)
        assert "CERTIFICATE_VERIFY_FAILED" in read(replace(files, ca_file=None)).cause
        assert isinstance(read(TlsFiles(files.ca_file)), Unknown)
        assert "absent.pem" in read(TlsFiles(str(tmp_path / "absent.pem"))).cause


def test_reading_a_dict_needs_no_http_client():
    check = "import sys, stanchion_adapters.queues.answers; assert 'httpx' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
