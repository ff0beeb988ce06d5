import re
import sqlite3
import stat
from contextlib import closing

import pytest

from stanchion.ports import StoreError
from tests.support.stores import leader_process, win

FROM_CHILD = {"framework-id": b"from the child"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.db"


@pytest.fixture
def url(path):
    return f"sqlite:///{path}"


def fill(store):
    win(store).commit([(f"instances/web/{n}", bytes(400)) for n in range(200)])
    store.close()


def test_every_name_for_a_file_leads_to_one_store(tmp_path, monkeypatch, connect):
    monkeypatch.chdir(tmp_path)
    win(connect("sqlite:///new%20folder/state.db"))
    (tmp_path / "link.db").symlink_to("new folder/state.db")
    assert connect(f"sqlite:///{tmp_path}/new folder/state.db").leader() == "a:1"
    assert connect("sqlite:///link.db").campaign("b:2", 0) is None


def test_asking_for_the_leader_creates_nothing(url, tmp_path, connect):
    assert connect(url).leader() is None
    assert list(tmp_path.iterdir()) == []


def test_sigkill_frees_the_seat_and_loses_no_commit(url, connect):
    standby = connect(url)
    with leader_process(url) as leader:
        assert standby.campaign("b:2", 0) is None
        assert standby.leader() == "child:1"
        leader.kill()
        leader.wait()
        assert standby.leader() is None
        assert standby.campaign("b:2", 0).read() == FROM_CHILD


@pytest.mark.parametrize("restored", [False, True])
def test_only_the_owner_can_read_the_files(restored, url, path, connect):
    if restored:
        fill(connect(url))
        path.chmod(0o644)
    win(connect(url)).commit([("services/web", b"PASSWORD=hunter2")])
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()}
    assert modes == {f"state.db{suffix}": 0o600 for suffix in ("", ".lock", "-wal", "-shm")}


def test_a_full_disk_ends_the_term_and_keeps_what_was_committed(url, path, connect):
    """A limit on file size makes the kernel refuse writes part-way, and needs no privilege."""
    with leader_process(url) as leader:
        leader.tell("import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (200_000, 200_000))")
        assert leader.answer() == "done"
        leader.tell("term.commit([('framework-id', None), ('large', bytes(800_000))])")
        assert leader.answer().startswith(f"StoreError: {path}: ")
        assert win(connect(url)).read() == FROM_CHILD


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 100,
        lambda data: data[: len(data) // 2],
        lambda data: data[:20480] + b"\xff" * 4096 + data[24576:],
        lambda data: data[:8192] + bytes(4096) + data[12288:],
    ],
    ids=["overwritten", "truncated", "a page of records", "the index"],
)
def test_a_damaged_file_is_named_and_left_alone(damage, url, path, connect):
    fill(connect(url))
    path.write_bytes(damaged := damage(path.read_bytes()))
    store = connect(url)
    with pytest.raises(StoreError, match=re.escape(str(path))):
        store.campaign("a:1", 0).read()
    assert path.read_bytes() == damaged
    assert store.leader() is None


def test_another_programs_database_is_left_alone(url, path, connect):
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE records (title)")
    before = path.read_bytes(), path.stat().st_mode
    with pytest.raises(StoreError, match="another program's database"):
        connect(url).campaign("a:1", 0)
    assert (path.read_bytes(), path.stat().st_mode) == before


def test_a_folder_is_not_a_store(url, path, connect):
    path.mkdir()
    with pytest.raises(StoreError, match=re.escape(str(path))):
        connect(url).campaign("a:1", 0)


def test_a_commit_to_a_deleted_file_is_not_acknowledged(url, path, connect):
    store = connect(url)
    term = win(store)
    term.commit([("old", b"1")])
    path.unlink()
    with pytest.raises(StoreError, match="deleted or replaced"):
        term.commit([("new", b"1")])
    assert win(store).read() == {}


def test_a_leader_from_before_the_store_was_deleted_cannot_harm_the_new_one(url, path, connect):
    old = win(connect(url))
    old.commit([("old", b"1")])
    for file in path.parent.iterdir():
        file.unlink()
    with leader_process(url), pytest.raises(StoreError, match="deleted or replaced"):
        old.commit([("old", b"2")])
    assert win(connect(url)).read() == FROM_CHILD


def test_a_value_corrected_by_hand_reads_as_bytes(url, path, connect):
    win(connect(url)).resign()
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("INSERT INTO records VALUES ('framework-id', 'f-1')")
    assert win(connect(url)).read() == {"framework-id": b"f-1"}


@pytest.mark.parametrize("key", ["k" * 10_001, "\ud800"], ids=["too long", "not text"])
def test_an_impossible_key_is_refused_before_any_write(key, url, connect):
    store = connect(url)
    with pytest.raises(StoreError):
        win(store).commit([("before", b"1"), (key, b"1")])
    assert win(store).read() == {}
