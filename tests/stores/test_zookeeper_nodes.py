"""What the store leaves in a real ZooKeeper, and who can touch it."""

import logging
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kazoo.exceptions import NoAuthError
from kazoo.security import OPEN_ACL_UNSAFE, make_digest_acl

from stanchion.ports import KEY_BYTES_MAX, VALUE_BYTES_MAX, StoreError
from stanchion_adapters.stores.zookeeper.layout import Layout
from tests.support.stores import win

RECORDS = {"framework-id": b"f-1", "instances/web/0": b'{"secret": "swordfish"}'}


@pytest.fixture
def root():
    return f"/{uuid4().hex}/stanchion"


@pytest.fixture
def url(zookeeper, root):
    return zookeeper.url(root)


@pytest.fixture
def client(zookeeper):
    with zookeeper.client() as client:
        yield client


def tree(client, path):
    children = client.get_children(path)
    return [path, *(node for name in children for node in tree(client, f"{path}/{name}"))]


@given(st.text() | st.text("/.%:2Fa"))
def test_every_key_has_a_legal_path_that_leads_back_to_it(key):
    layout = Layout("/r")
    path = layout.path(key)
    assert layout.key(path) == key
    assert path.isascii() and path.isprintable()
    assert not {"", ".", ".."} & set(path.split("/")[1:])


def test_an_operator_finds_records_as_they_were_written(url, root, client, connect):
    win(connect(url)).commit(list(RECORDS.items()))
    assert client.get(f"{root}/records/framework-id")[0] == b"f-1"
    assert client.get(f"{root}/buckets/32/instances:web:0")[0] == RECORDS["instances/web/0"]


def test_a_leader_at_rest_and_its_standby_write_nothing(url, root, client, connect):
    term, standby = win(connect(url)), connect(url)
    assert standby.leader() == "a:1"

    def last_transaction():
        return client.set(root, b"").mzxid

    def transactions_at_rest():
        before = last_transaction()
        term.confirm()
        term.commit([])
        assert standby.campaign("b:2", 0) is None
        return last_transaction() - before - 1

    # The server is shared, and the end of another test's session is a transaction too.
    assert min(transactions_at_rest() for _ in range(5)) == 0


def test_the_longest_key_holds_the_largest_value(url, connect):
    records = {"%" * KEY_BYTES_MAX: bytes(VALUE_BYTES_MAX)}
    term = win(connect(url))
    term.commit(list(records.items()))
    assert term.read() == records


def test_many_tiny_writes_stay_under_the_request_limit(url, connect, monkeypatch):
    monkeypatch.setenv("STANCHION_ZK_AUTH", f"{'long-name' * 20}:password")
    term = win(connect(url))
    term.commit([("k/v", value) for _ in range(6000) for value in (None, b"")])
    assert term.read() == {"k/v": b""}


def test_state_past_a_megabyte_works_and_one_oversized_record_changes_nothing(url, connect):
    """Marathon kept all apps in one node, and stopped deploying at about a thousand."""
    records = {f"services/{n}": bytes(2000) for n in range(1000)}
    first = connect(url)
    term = win(first)
    term.commit(list(records.items()))
    term.commit([("services/7", b"changed")])
    first.close()
    store = connect(url)
    with pytest.raises(StoreError, match=r"'services/huge' has 900,001 bytes.*nothing was written"):
        win(store).commit([("services/7", None), ("services/huge", bytes(VALUE_BYTES_MAX + 1))])
    assert win(store).read() == {**records, "services/7": b"changed"}


def test_foreign_nodes_are_neither_read_nor_deleted(url, root, client, connect, caplog):
    names = ["notes", "election/a-0000000000", "buckets/old", "records/a b", "buckets/00/x"]
    for name in names:
        client.create(f"{root}/{name}", b"theirs", makepath=True)
    store = connect(url)
    term = win(store)
    assert term.read() == {}
    assert "buckets/00/x" in caplog.text
    term.commit([(name, None) for name in (*names, "a b", "x")])
    store.close()
    assert [client.get(f"{root}/{name}")[0] for name in names] == [b"theirs"] * len(names)


def test_a_record_with_a_foreign_child_is_not_deleted(url, root, client, connect):
    term = win(connect(url))
    term.commit([("framework", b"1")])
    client.create(f"{root}/records/framework/theirs")
    with pytest.raises(StoreError, match="records/framework: somebody else has put nodes"):
        term.commit([("before", b"1"), ("framework", None)])
    assert win(connect(url)).read() == {"framework": b"1"}


def test_a_leader_from_before_the_store_was_deleted_is_fenced(url, root, client, connect):
    old = win(connect(url))
    old.commit([("framework-id", b"old")])
    client.delete(root, recursive=True)
    new = win(connect(url))
    new.commit([("framework-id", b"new")])
    with pytest.raises(StoreError, match="leadership is lost"):
        old.commit([("framework-id", b"old")])
    assert new.read() == {"framework-id": b"new"}


@pytest.mark.parametrize("was_open", [False, True], ids=["new store", "older store"])
def test_credentials_close_every_node_of_ours(
    was_open, zookeeper, url, root, client, connect, monkeypatch
):
    if was_open:
        term = win(connect(url))
        term.commit([("services/older", b"1")])
        term.resign()
    monkeypatch.setenv("STANCHION_ZK_AUTH", "me:hunter2")
    win(connect(url)).commit(list(RECORDS.items()))
    with zookeeper.client(auth_data=[("digest", "me:hunter2")]) as us:
        for node in tree(us, root):
            assert us.get_acls(node)[0] == [make_digest_acl("me", "hunter2", all=True)], node
    with pytest.raises(NoAuthError):
        client.get(f"{root}/records/framework-id")
    assert client.get_acls(root.rpartition("/")[0])[0] == OPEN_ACL_UNSAFE


def test_a_path_shared_with_others_stays_open_to_them(url, root, client, connect, monkeypatch):
    client.create(f"{root}/theirs", makepath=True)
    monkeypatch.setenv("STANCHION_ZK_AUTH", "me:hunter2")
    win(connect(url)).read()
    assert client.get_acls(root)[0] == client.get_acls(f"{root}/theirs")[0] == OPEN_ACL_UNSAFE


@pytest.mark.parametrize("credentials", [None, "me:hunter3"])
def test_without_the_password_a_store_is_refused_not_empty(credentials, url, connect, monkeypatch):
    monkeypatch.setenv("STANCHION_ZK_AUTH", "me:hunter2")
    win(connect(url)).resign()
    monkeypatch.delenv("STANCHION_ZK_AUTH")
    if credentials:
        monkeypatch.setenv("STANCHION_ZK_AUTH", credentials)
    with pytest.raises(StoreError, match="access is denied; check STANCHION_ZK_AUTH"):
        connect(url).campaign("b:2", 0)


def test_debug_logs_hold_no_password_and_no_value(url, connect, monkeypatch, caplog):
    caplog.set_level(logging.NOTSET)
    monkeypatch.setenv("STANCHION_ZK_AUTH", "me:hunter2")
    term = win(connect(url))
    term.commit(list(RECORDS.items()))
    assert term.read() == RECORDS
    assert "hunter2" not in caplog.text and "swordfish" not in caplog.text
