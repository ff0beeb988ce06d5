"""Real ZooKeeper servers, with real processes killed and real connections cut."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace
from uuid import uuid4

import pytest

from stanchion.ports import StoreError
from stanchion_adapters.stores.zookeeper import store as zookeeper_store
from stanchion_adapters.stores.zookeeper.session import Session
from stanchion_contracts.suites.store import applied, assert_over
from tests.support.proxy import Proxy
from tests.support.stores import PATIENCE_S, leader_process, win
from tests.support.zookeeper import ZooKeeper

BRIEF, ENDLESS = 2, 60
"""Session timeouts: one to wait out, and one that no test should have to."""


@pytest.fixture
def root():
    return f"/{uuid4().hex}"


@pytest.fixture
def proxy(zookeeper):
    with Proxy(zookeeper.nodes[0].port) as proxy:
        yield proxy


@pytest.fixture
def direct(zookeeper, root, connect):
    return connect(zookeeper.url(root))


@pytest.fixture
def proxied(zookeeper, root, proxy, connect):
    return lambda seconds: connect(
        zookeeper.url(root, hosts=proxy.address, session_timeout=seconds)
    )


@pytest.fixture(scope="module")
def three_nodes(tmp_path_factory):
    with ZooKeeper(tmp_path_factory.mktemp("ensemble"), size=3) as ensemble:
        yield ensemble


@pytest.fixture
def ensemble(three_nodes):
    three_nodes.start()
    return three_nodes


def test_a_cut_between_multis_leaves_a_prefix_and_our_old_node_does_not_block_us(proxy, proxied):
    store = proxied(ENDLESS)
    term = win(store)
    term.read()
    changes = [(f"k/{n * 37 % 101}/{n}", bytes(10_000)) for n in range(300)]
    proxy.cut_after(1_500_000)
    with pytest.raises(StoreError):
        term.commit(changes)
    assert_over(term)
    found = store.campaign("a:1", 5).read()
    assert 0 < len(found) < len(changes)
    assert found == applied(changes[: len(found)])


def test_a_commit_whose_answer_is_lost_ends_the_term_and_the_next_one_sees_it(
    zookeeper, root, proxy, proxied
):
    store = proxied(ENDLESS)
    term = win(store)
    term.read()
    with ThreadPoolExecutor(1) as threads, zookeeper.client() as client:
        proxy.silence(requests=False)
        commit = threads.submit(term.commit, [("landed", b"1")])
        deadline = time.monotonic() + PATIENCE_S
        while not client.exists(f"{root}/records/landed"):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        proxy.refuse()
        with pytest.raises(StoreError):
            commit.result()
    proxy.heal()
    assert_over(term)
    assert store.campaign("a:1", 5).read() == {"landed": b"1"}


def test_a_commit_that_arrives_after_the_next_terms_read_is_fenced(
    zookeeper, root, proxy, proxied, direct
):
    """Its session still lives, so only the check inside the multi can stop it."""
    term = win(proxied(ENDLESS))
    term.read()
    with ThreadPoolExecutor(1) as threads, zookeeper.client() as client:
        proxy.silence(replies=False)
        commit = threads.submit(term.commit, [("late", b"1")])
        assert proxy.holding.wait(PATIENCE_S)
        (node,) = client.get_children(f"{root}/election")
        client.delete(f"{root}/election/{node}")
        successor = win(direct, "b:2")
        assert successor.read() == {}
        proxy.heal()
        with pytest.raises(StoreError, match="leadership is lost"):
            commit.result()
    assert successor.read() == {}


def test_silence_ends_the_term_and_the_leader_returns_as_a_standby(proxy, proxied, direct):
    store = proxied(BRIEF)
    term = win(store)
    term.read()
    proxy.silence()
    with pytest.raises(StoreError):
        term.commit([("late", b"1")])
    successor = win(direct, "b:2")
    proxy.heal()
    assert store.campaign("a:1", 0.2) is None
    assert successor.read() == {}
    successor.resign()
    win(store).confirm()


def test_a_long_read_does_not_hang_on_a_cut(proxy, proxied):
    term = win(proxied(ENDLESS))
    term.commit([(f"k/{n}", b"1") for n in range(2000)])
    proxy.cut_after(50_000)
    with pytest.raises(StoreError):
        term.read()


def test_a_term_survives_a_reconnection_between_calls(proxy, proxied):
    term = win(proxied(ENDLESS))
    proxy.cut()
    proxy.silence()
    assert proxy.holding.wait(PATIENCE_S), "the client did not try to connect again"
    proxy.heal()
    term.commit([("a", b"1")])
    assert term.read() == {"a": b"1"}


def test_a_waiting_standby_still_hears_of_a_free_seat_after_a_reconnection(proxy, proxied, direct):
    term, standby = win(direct), proxied(ENDLESS)
    assert standby.leader() == "a:1"
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(win, standby, "b:2")
        time.sleep(0.1)
        proxy.refuse()
        term.resign()
        proxy.heal()
        waiting.result(PATIENCE_S / 2).confirm()


@pytest.mark.parametrize("fault", [Proxy.refuse, Proxy.silence])
def test_nothing_hangs_when_zookeeper_is_out_of_reach(fault, proxy, proxied):
    fault(proxy)
    stores = [proxied(1), proxied(1)]
    with ThreadPoolExecutor(2) as threads:
        calls = [threads.submit(stores[0].campaign, "a:1", 0), threads.submit(stores[1].leader)]
        for call in calls:
            with pytest.raises(StoreError, match=f"zk://{proxy.address}/.*could be reached"):
                call.result(PATIENCE_S)
    proxy.heal()
    win(stores[0]).resign()


def test_a_machine_that_is_switched_off_is_passed_over(zookeeper, root, connect):
    """A listener with a full backlog ignores connections. Clients pick hosts at random."""
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as dead,
        socket.create_connection(dead.getsockname()),
        ThreadPoolExecutor(8) as threads,
    ):
        hosts = f"127.0.0.1:{dead.getsockname()[1]},{zookeeper.hosts},{zookeeper.hosts}"
        stores = [connect(zookeeper.url(root, hosts=hosts, session_timeout=6)) for _ in range(8)]
        assert list(threads.map(lambda store: store.leader(), stores)) == [None] * 8


def test_a_standby_takes_over_from_a_killed_process(zookeeper, root, direct):
    with leader_process(zookeeper.url(root, session_timeout=BRIEF)) as leader:
        assert direct.leader() == "child:1"
        leader.kill()
        assert win(direct).read() == {"framework-id": b"from the child"}


@pytest.mark.parametrize("act", ["term.confirm()", "term.commit([('framework-id', b'stale')])"])
def test_a_leader_stopped_past_its_session_wakes_up_harmless(act, zookeeper, root, direct):
    with leader_process(zookeeper.url(root, session_timeout=BRIEF)) as leader:
        leader.send_signal(signal.SIGSTOP)
        successor = win(direct)
        leader.tell(act)
        leader.send_signal(signal.SIGCONT)
        assert leader.answer().startswith("StoreError")
    assert successor.read() == {"framework-id": b"from the child"}


def test_a_yes_that_waited_out_a_pause_is_not_believed(direct, monkeypatch):
    term = win(direct)
    clock = SimpleNamespace(now=0.0)
    exists = Session.exists

    def answer_then_pause(session, node):
        answer = exists(session, node)
        session.delete(node)
        clock.now += session.timeout_s
        return answer

    monkeypatch.setattr(zookeeper_store, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(Session, "exists", answer_then_pause)
    with pytest.raises(StoreError, match="leadership is lost"):
        term.confirm()


@pytest.mark.parametrize("session", [ENDLESS, BRIEF], ids=["before expiry", "after expiry"])
def test_one_leader_emerges_after_zookeeper_restarts(session, tmp_path, connect):
    """With kazoo's lock recipe, the old leader waits for ever on its own node."""
    with ZooKeeper(tmp_path) as server, Proxy(server.nodes[0].port) as proxy:
        store = connect(server.url("/s", hosts=proxy.address, session_timeout=session))
        term = win(store)
        term.commit([("a", b"1")])
        proxy.silence()
        with ThreadPoolExecutor(1) as threads:
            confirm = threads.submit(term.confirm)
            assert proxy.holding.wait(PATIENCE_S)
            server.kill()
            time.sleep(0.1)
            proxy.refuse()
            with pytest.raises(StoreError):
                confirm.result()
        server.start()
        other = connect(server.url("/s"))
        if session == BRIEF:
            win(other, "b:2").resign()
        else:
            assert other.leader() == "a:1"
        proxy.heal()
        assert store.campaign("a:1", 5).read() == {"a": b"1"}
        assert other.campaign("b:2", 0) is None
        store.close()
        other.close()


@pytest.mark.parametrize("mode", ["follower", "leader"])
def test_losing_one_node_of_three_loses_nothing(mode, ensemble, root, connect):
    store = connect(ensemble.url(root))
    term = win(store)
    term.commit([("before", b"1")])
    next(node for node in ensemble.nodes if node.mode() == mode).kill()
    deadline = time.monotonic() + PATIENCE_S
    while True:
        with suppress(StoreError):
            term.commit([("after", b"2")])
            break
        assert time.monotonic() < deadline
        term = win(store)
    term.resign()
    assert win(connect(ensemble.url(root))).read() == {"before": b"1", "after": b"2"}


def test_without_a_quorum_nobody_leads_until_it_returns(ensemble, root, connect):
    store = connect(ensemble.url(root, session_timeout=BRIEF))
    term = win(store)
    term.commit([("before", b"1")])
    for node in ensemble.nodes[:2]:
        node.kill()
    with pytest.raises(StoreError):
        term.commit([("in doubt", b"2")])
    with pytest.raises(StoreError):
        store.campaign("a:1", 0)
    ensemble.start()
    assert win(store).read() in ({"before": b"1"}, {"before": b"1", "in doubt": b"2"})


def test_a_follower_cut_off_from_its_leader_cannot_confirm(ensemble, root, connect):
    """For a while it goes on answering reads from its own copy, where our node still is."""
    modes = {node.mode(): node for node in ensemble.nodes}
    term = win(connect(ensemble.url(root, hosts=modes["follower"].address, session_timeout=BRIEF)))
    modes["leader"].process.send_signal(signal.SIGSTOP)
    try:
        os.waitpid(modes["leader"].process.pid, os.WUNTRACED)
        with pytest.raises(StoreError):
            term.confirm()
    finally:
        modes["leader"].kill()
