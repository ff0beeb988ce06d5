"""Both drivers, against a server that misbehaves."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from returns.result import Failure, Success

from stanchion.values.calls import Acknowledge, Reconcile, Revive, Teardown
from stanchion.values.reports import Disconnected, Rejected, Rescinded, Subscribed
from stanchion_adapters.mesos import recordio, sender
from tests.mesos.stub import record, subscribed

SUBSCRIBED = Subscribed("f")
HEARTBEAT = record({"type": "HEARTBEAT"})


def rescind(offer_id):
    return record({"type": "RESCIND", "rescind": {"offer_id": {"value": offer_id}}})


def test_chunk_edges_mean_nothing(stub, connect):
    data = subscribed() + HEARTBEAT + record({"type": "NEWS", "news": {}}) + rescind("é€")
    stub.on_subscribe = lambda e: e.stream(*(bytes([byte]) for byte in data)).hold()
    client = connect(stub.url)
    assert [client.subscribe(), client.next()] == [SUBSCRIBED, Rescinded("é€")]


def test_a_large_event(stub, connect):
    name = "x" * 8_000_000
    stub.on_subscribe = lambda e: e.stream(subscribed(), rescind(name)).hold()
    client = connect(stub.url)
    assert [client.subscribe(), client.next()] == [SUBSCRIBED, Rescinded(name)]


def test_an_event_over_the_limit_ends_the_subscription(stub, connect, monkeypatch):
    monkeypatch.setattr(recordio, "EVENT_BYTES_MAX", 2**20)
    stub.on_subscribe = lambda e: e.stream(subscribed(), rescind("x" * 2**22)).hold()
    client = connect(stub.url)
    assert client.subscribe() == SUBSCRIBED
    assert "over the limit of 1 MiB" in client.next().cause


def test_a_silent_stream_is_given_up_after_five_heartbeats(stub, connect):
    stub.on_subscribe = lambda e: e.stream(subscribed(heartbeat_s=0.02)).hold()
    client = connect(stub.url)
    assert client.subscribe() == SUBSCRIBED
    assert client.next() == Disconnected("the master was silent for 0.1 s", 0.1)
    assert stub.hung_up.wait(60)
    assert client.subscription.send(Revive()) == Failure("not subscribed")


def test_heartbeats_keep_a_stream_alive(stub, connect):
    def beat(exchange):
        exchange.stream(subscribed(heartbeat_s=0.3))
        for _ in range(40):
            exchange.write(HEARTBEAT)
            threading.Event().wait(0.05)
        exchange.write(rescind("later"))

    stub.on_subscribe = beat
    client = connect(stub.url)
    assert [client.subscribe(), client.next()] == [SUBSCRIBED, Rescinded("later")]


@pytest.mark.parametrize(
    ("tail", "last"),
    [
        ([], Disconnected),
        ([b""], Disconnected),
        ([b"5\nhello"], Disconnected),
        ([record({"type": "UPDATE", "update": {"status": {}}})], Disconnected),
        ([record({"type": "ERROR", "error": {"message": "no"}}), b""], Rejected),
    ],
    ids=["cut", "ended", "not-json", "not-an-event", "error"],
)
def test_one_report_ends_a_subscription_and_no_other_is_opened(stub, connect, tail, last):
    stub.on_subscribe = lambda e: e.stream(subscribed(), *tail)
    client = connect(stub.url)
    assert client.subscribe() == SUBSCRIBED
    assert type(client.next()) is last
    client.wait_until_idle()
    assert client.reports.empty()
    assert stub.calls == ["SUBSCRIBE"]


@pytest.mark.parametrize(
    ("serve", "words"),
    [
        (lambda e: e.answer(400, b"Failed to validate"), "HTTP 400: Failed to validate"),
        (lambda e: e.answer(401), "STANCHION_MESOS_PASSWORD"),
        (lambda e: e.answer(503, b"No leader elected"), "No leader elected"),
        (lambda e: e.answer(307), "HTTP 307"),
        (lambda e: e.stream(subscribed(), stream_id=None), "is this a Mesos master?"),
        (lambda e: e.answer(200, b"<html>"), ""),
        (lambda e: e.wfile.write(b"SSH-2.0\r\n\r\n"), ""),
        (lambda e: e.hang_up(), ""),
    ],
)
def test_a_subscription_that_never_begins(stub, connect, serve, words):
    stub.on_subscribe = serve
    client = connect(stub.url)
    cause = client.subscribe().cause
    assert words in cause and stub.url in cause
    assert client.subscription.send(Revive()) == Failure("not subscribed")


@pytest.mark.parametrize("answered", [True, False])
def test_closing_drops_the_stream_and_sends_nothing(stub, connect, answered):
    arrived = threading.Event()

    def serve(exchange):
        if answered:
            exchange.stream(subscribed())
        arrived.set()
        exchange.hold()

    stub.on_subscribe = serve
    client = connect(stub.url)
    if answered:
        client.subscribe()
    else:
        client.start()
    assert arrived.wait(60)
    client.mesos.close()
    assert stub.hung_up.wait(60)
    client.wait_until_idle()
    assert client.reports.empty()
    assert stub.calls == ["SUBSCRIBE"]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_scheduler_that_raises_is_disconnected_and_not_torn_down(stub, connect):
    client = connect(stub.url)
    client.start(deliver=lambda report: 1 / 0)
    assert stub.hung_up.wait(60)
    client.wait_until_idle()
    assert stub.calls == ["SUBSCRIBE"]


def test_calls_share_a_connection_and_keep_every_field(stub, connect):
    client = connect(stub.url)
    client.subscribe()
    for call in (Reconcile((("t", "a"),)), Acknowledge("t", "a", "AAAA"), Revive()):
        assert client.subscription.send(call) == Success(None)
    calls, headers, peers = zip(*stub.requests[1:], strict=True)
    assert calls[0]["reconcile"]["tasks"][0]["agent_id"] == {"value": "a"}
    assert {(h["Mesos-Stream-Id"], h["Content-Type"]) for h in headers} == {
        ("stream-1", "application/json")
    }
    assert len(set(peers)) == 1


@pytest.mark.parametrize(
    "serve",
    [
        lambda e: e.hang_up(),
        lambda e: e.answer(503),
        lambda e: e.answer(400, b"long " * 10_000),
        lambda e: e.answer(307, location=f"//{e.server.address}/api/v1/scheduler"),
    ],
)
def test_a_failed_call_is_not_sent_again(stub, connect, serve):
    client = connect(stub.url)
    client.subscribe()
    assert client.subscription.send(Revive()) == Success(None)
    stub.on_call = serve
    assert len(client.subscription.send(Reconcile()).failure()) < 400
    assert stub.calls == ["SUBSCRIBE", "REVIVE", "RECONCILE"]


def test_an_idle_connection_that_was_closed_is_opened_again(stub, connect):
    closed = threading.Semaphore(0)
    stub.on_call = lambda e: (e.answer(202), e.hang_up(), closed.release())
    client = connect(stub.url)
    client.subscribe()
    for _ in range(2):
        assert client.subscription.send(Revive()) == Success(None)
        assert closed.acquire(timeout=60)


def test_teardown_is_answered_after_the_stream_has_ended(stub, connect):
    asked = threading.Event()
    stub.on_subscribe = lambda e: (e.stream(subscribed()), asked.wait(60), e.write(b""))
    stub.on_call = lambda e: (asked.set(), threading.Event().wait(0.1), e.answer(202))
    client = connect(stub.url)
    client.subscribe()
    assert client.subscription.send(Teardown()) == Success(None)
    assert isinstance(client.next(), Disconnected)


def test_a_call_that_hangs_fails_once_the_stream_has_ended(stub, connect, monkeypatch):
    monkeypatch.setattr(sender, "LAST_ANSWER_TIMEOUT_S", 0.01)
    asked = threading.Event()
    stub.on_subscribe = lambda e: (e.stream(subscribed()), asked.wait(60))
    stub.on_call = lambda e: (asked.set(), e.hold())
    client = connect(stub.url)
    client.subscribe()
    assert "timed out" not in client.subscription.send(Revive()).failure()


def test_closing_frees_a_call_that_hangs(stub, connect):
    arrived = threading.Event()
    stub.on_call = lambda e: (arrived.set(), e.hold())
    client = connect(stub.url)
    client.subscribe()
    with ThreadPoolExecutor() as threads:
        sending = threads.submit(client.subscription.send, Revive())
        assert arrived.wait(60)
        client.subscription.close()
        assert isinstance(sending.result(timeout=60), Failure)


def test_a_call_that_hangs_is_given_up_in_time(stub, connect, monkeypatch):
    monkeypatch.setattr(sender, "ANSWER_TIMEOUT_S", 0.05)
    stub.on_call = lambda e: e.hold()
    client = connect(stub.url)
    client.subscribe()
    assert "timed out" in client.subscription.send(Revive()).failure()


def test_a_refusal_does_not_quote_the_call(stub, connect):
    stub.on_call = lambda e: e.answer(400, b"no")
    client = connect(stub.url)
    client.subscribe()
    refused = client.subscription.send(Reconcile((("secret", None),)))
    assert refused == Failure(f"{stub.url}: HTTP 400: no")


def test_the_status_of_an_operation_is_passed_over(stub, connect):
    status = {"operation_id": {"value": "o"}, "state": "OPERATION_FINISHED"}
    status |= {"agent_id": {"value": "a"}, "uuid": {"value": "AAAA"}}
    event = {"type": "UPDATE_OPERATION_STATUS", "update_operation_status": {"status": status}}
    stub.on_subscribe = lambda e: e.stream(subscribed(), record(event), rescind("next")).hold()
    client = connect(stub.url)
    assert [client.subscribe(), client.next()] == [SUBSCRIBED, Rescinded("next")]
    assert stub.calls == ["SUBSCRIBE"]


def test_a_slow_scheduler_does_not_hold_up_the_stream(stub, connect):
    written, more_than_sockets_hold = threading.Event(), [rescind("x" * 2**20)] * 16
    stub.on_subscribe = lambda e: (e.stream(subscribed(), *more_than_sockets_hold), written.set())
    connect(stub.url).start(deliver=lambda report: written.wait())
    assert written.wait(60)
