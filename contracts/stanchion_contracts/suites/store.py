"""The contract of the Store port. Subclass `StoreContract` and give it a `backend` fixture.

class TestMyStore(StoreContract):
    @pytest.fixture
    def backend(self, server):
        return Backend(open=lambda: open_my_store(server.url), depose=server.drop_lock)
"""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from threading import Barrier, Event

import pytest

from stanchion.ports import VALUE_BYTES_MAX, Change, Store, StoreError, Term

PATIENCE_S = 30.0
"""For what must happen. Only a store that fails waits this long."""

GLANCE_S = 0.1
"""For what must not."""

ODD_KEYS = (
    *("", " ", ".", "..", "...", "/", "//", "../up", "a/../b", "a/./b", "b"),
    *("a", "A", "a ", "a/", "/a", "a//b", "a/b", "a/b/c", "a:b", "a%2Fb", "a%3Ab", "a+b", "a b"),
    *("%", "%.", "%25", "*", "?x=1#y", "a\\b", "'; DROP TABLE records; --", '"', "1", "01", "1.0"),
    *("\0", "a\0b", "a\0c", "line\nbreak", "\x7f\x85", "\ufff0\uffff", "\ud7ff\ue000"),
    *("caf\u00e9", "cafe\u0301", "数据/库", "\U0001f5c4", "long/" * 200),
    *("leader", "election", "records", "buckets/00", "zookeeper"),
)


@dataclass(frozen=True)
class Backend:
    """One place to keep records, empty at the start of each test."""

    open: Callable[[], Store]
    """Open it again, as another scheduler would."""

    depose: Callable[[], object]
    """Free the seat behind the leader's back: expire its session, or delete its lock."""


class Rig(ExitStack):
    """Opens stores on a backend, and closes them when the test ends."""

    def __init__(self, backend: Backend) -> None:
        super().__init__()
        self._backend = backend
        self.depose = backend.depose

    def open(self) -> Store:
        store = self._backend.open()
        self.callback(store.close)
        return store

    def lead(self, address: str = "a:1", store: Store | None = None) -> Term:
        term = (store or self.open()).campaign(address, PATIENCE_S)
        assert term is not None, f"{address} did not win a free seat"
        return term

    def stored_after(self, term: Term) -> dict[str, bytes]:
        """What another scheduler finds when it takes over."""
        term.resign()
        successor = self.lead("successor:1")
        records = successor.read()
        successor.resign()
        return records


def applied(changes: Iterable[Change]) -> dict[str, bytes]:
    """What an empty store holds after these changes."""
    return {key: value for key, value in dict(changes).items() if value is not None}


def assert_over(term: Term) -> None:
    for use in (term.confirm, term.read, lambda: term.commit([("late", b"1")])):
        with pytest.raises(StoreError):
            use()


class StoreContract:
    @pytest.fixture
    def rig(self, backend: Backend) -> Iterator[Rig]:
        with Rig(backend) as rig:
            yield rig

    def test_a_new_store_is_empty_and_has_no_leader(self, rig: Rig) -> None:
        assert rig.open().leader() is None
        assert rig.lead().read() == {}

    def test_records_are_written_replaced_and_deleted(self, rig: Rig) -> None:
        term = rig.lead()
        term.commit([("framework-id", b"f-1"), ("services/web", b"1"), ("orders/1", b"1")])
        term.commit([("services/web", b"2"), ("orders/1", None), ("never/written", None)])
        term.commit([])
        assert term.read() == {"framework-id": b"f-1", "services/web": b"2"}

    def test_values_come_back_byte_for_byte(self, rig: Rig) -> None:
        records = {"empty": b"", "binary": bytes(range(256)), "spaced": b" 1 \n", "number": b"007"}
        term = rig.lead()
        term.commit(list(records.items()))
        assert rig.stored_after(term) == records

    def test_a_batch_applies_in_order(self, rig: Rig) -> None:
        term = rig.lead()
        term.commit([("a/old", b"0")])
        term.commit(
            [
                *(("a/twice", b"2"), ("a/twice", b"1")),
                *(("a/brief", b"1"), ("a/brief", None), ("a/brief", None)),
                *(("a/old", None), ("a/old", b"back")),
            ]
        )
        assert rig.stored_after(term) == {"a/twice": b"1", "a/old": b"back"}

    def test_any_text_is_a_key_of_its_own(self, rig: Rig) -> None:
        records = {key: str(number).encode() for number, key in enumerate(ODD_KEYS)}
        term = rig.lead()
        term.commit(list(records.items()))
        assert rig.stored_after(term) == records
        term = rig.lead()
        term.commit([(key, None) for key in ODD_KEYS[::2]])
        assert rig.stored_after(term) == {key: records[key] for key in ODD_KEYS[1::2]}

    def test_deleting_a_key_keeps_the_keys_that_extend_it(self, rig: Rig) -> None:
        term = rig.lead()
        term.commit([("a/b/c", b"3"), ("a", b"1"), ("a/b", b"2"), ("ab", b"4")])
        term.commit([("a", None), ("a/b", None)])
        assert term.read() == {"a/b/c": b"3", "ab": b"4"}

    def test_a_read_is_the_callers_to_keep(self, rig: Rig) -> None:
        term = rig.lead()
        earlier = term.read()
        term.commit([("a", b"1")])
        assert earlier == {}

    def test_a_batch_may_run_to_megabytes(self, rig: Rig) -> None:
        changes: list[Change] = [(f"instances/web/{n}", b"%0400d" % n) for n in range(3000)]
        changes += [(f"large/{n}", bytes([n]) * VALUE_BYTES_MAX) for n in range(3)]
        changes += [("instances/web/0", None), ("instances/web/1", b"again")]
        term = rig.lead()
        term.commit(changes)
        intact = rig.stored_after(term) == applied(changes)
        assert intact, "a large batch did not come back as it was written"

    def test_an_oversized_value_is_taken_or_refused_before_any_write(self, rig: Rig) -> None:
        changes = [("before", bytes(VALUE_BYTES_MAX)), ("huge", bytes(3 * VALUE_BYTES_MAX))]
        term = rig.lead()
        try:
            term.commit(changes)
        except StoreError:
            assert_over(term)
            assert list(rig.stored_after(term)) == []
        else:
            intact = rig.stored_after(term) == applied(changes)
            assert intact, "an oversized value was accepted, but not kept"

    def test_records_outlive_every_connection(self, rig: Rig) -> None:
        store = rig.open()
        rig.lead(store=store).commit([("a", b"1"), ("b/c", b"2"), ("d/e", b"3")])
        store.close()
        term = rig.lead()
        term.commit([("a", b"4"), ("b/c", None)])
        assert term.read() == {"a": b"4", "d/e": b"3"}

    def test_a_standby_waits_and_knows_the_leader(self, rig: Rig) -> None:
        first, standby = rig.open(), rig.open()
        term = rig.lead("hôte:1", first)
        assert standby.campaign("b:2", GLANCE_S) is None
        with ThreadPoolExecutor(2) as threads:
            asked = [threads.submit(store.leader) for store in (first, standby)]
            assert [answer.result() for answer in asked] == ["hôte:1", "hôte:1"]
        standby.close()
        term.confirm()

    def test_a_standby_that_gave_up_is_not_elected(self, rig: Rig) -> None:
        term, standby = rig.lead(), rig.open()
        assert standby.campaign("b:2", GLANCE_S) is None
        term.resign()
        assert standby.leader() is None
        rig.lead("c:3")

    def test_of_simultaneous_candidates_one_wins(self, rig: Rig) -> None:
        stores = [rig.open() for _ in range(4)]
        start = Barrier(len(stores))

        def stand(store: Store) -> Term | None:
            start.wait()
            return store.campaign("same:1", 5 * GLANCE_S)

        with ThreadPoolExecutor(len(stores)) as threads:
            winners = [term for term in threads.map(stand, stores) if term]
        assert len(winners) == 1

    @pytest.mark.parametrize("ending", ["resign", "close"])
    def test_the_seat_is_free_as_soon_as_the_leader_leaves(self, rig: Rig, ending: str) -> None:
        store, standby = rig.open(), rig.open()
        term = rig.lead(store=store)
        (term.resign if ending == "resign" else store.close)()
        assert standby.campaign("b:2", 2.0) is not None
        assert_over(term)

    def test_a_waiting_standby_takes_over(self, rig: Rig) -> None:
        term, standby = rig.lead(), rig.open()
        with ThreadPoolExecutor(1) as threads:
            waiting = threads.submit(rig.lead, "b:2", standby)
            time.sleep(GLANCE_S)
            term.commit([("last", b"word")])
            term.resign()
            assert waiting.result(PATIENCE_S / 2).read() == {"last": b"word"}
        assert standby.leader() == "b:2"

    @pytest.mark.parametrize("change", [("a", b"stale"), ("a", None), ("new", b"stale")])
    def test_a_deposed_leader_commits_nothing(self, rig: Rig, change: Change) -> None:
        deposed = rig.lead("same:1")
        deposed.commit([("a", b"1")])
        rig.depose()
        successor = rig.lead("same:1")
        with pytest.raises(StoreError):
            deposed.commit([change])
        assert successor.read() == {"a": b"1"}

    def test_a_deposed_leader_is_told_so(self, rig: Rig) -> None:
        deposed = rig.lead()
        deposed.confirm()
        rig.depose()
        successor = rig.lead("b:2")
        with pytest.raises(StoreError):
            deposed.confirm()
        successor.resign()
        assert_over(deposed)

    def test_a_deposed_leader_cannot_unseat_its_successor(self, rig: Rig) -> None:
        store = rig.open()
        deposed = rig.lead(store=store)
        rig.depose()
        successor = rig.lead("b:2")
        deposed.resign()
        deposed.resign()
        store.close()
        assert rig.open().leader() == "b:2"
        successor.confirm()

    def test_a_leader_elected_again_starts_from_a_fresh_read(self, rig: Rig) -> None:
        store = rig.open()
        first = rig.lead(store=store)
        first.commit([("tasks/1", b"1")])
        assert first.read() == {"tasks/1": b"1"}
        rig.depose()
        between = rig.lead("b:2")
        between.commit([("tasks/1", None), ("tasks/2", b"2")])
        between.resign()
        again = rig.lead(store=store)
        assert again.read() == {"tasks/2": b"2"}
        assert_over(first)
        again.commit([("tasks/1", b"3"), ("tasks/2", b"4")])
        assert again.read() == {"tasks/1": b"3", "tasks/2": b"4"}

    @pytest.mark.parametrize("delay_s", [0.0, 0.01, 0.03])
    def test_an_interrupted_batch_leaves_a_prefix(self, rig: Rig, delay_s: float) -> None:
        """Where the interruption falls is up to the clock. Every outcome must be a prefix."""
        term = rig.lead()
        sent: list[Change] = []
        under_way = Event()

        def commit_until_deposed() -> int:
            acknowledged = 0
            with suppress(StoreError):
                while acknowledged < 3000:
                    # Neither sorting nor reversing these keys keeps their order.
                    numbers = range(acknowledged, acknowledged + 60)
                    sent.extend((f"k/{n * 37 % 101}/{n}", b"%020000d" % n) for n in numbers)
                    term.commit(sent[acknowledged:])
                    acknowledged = len(sent)
                    under_way.set()
            under_way.set()
            return acknowledged

        with ThreadPoolExecutor(1) as threads:
            writing = threads.submit(commit_until_deposed)
            under_way.wait(PATIENCE_S)
            time.sleep(delay_s)
            rig.depose()
            successor = rig.lead("b:2")
            found = successor.read()
            assert len(found) >= writing.result() > 0, "an acknowledged commit is missing"
        is_prefix = found == applied(sent[: len(found)])
        assert is_prefix, "the store holds something other than a prefix of the changes"
        assert len(successor.read()) == len(found), "a write landed after the next term's read"
