"""The contract catches the mistakes that adapters make. Each is the memory store with one flaw."""

import posixpath
from threading import Event

import pytest

from stanchion.ports import VALUE_BYTES_MAX, StoreError
from stanchion_adapters.stores import memory
from stanchion_adapters.stores.memory import Memory, MemoryStore, MemoryTerm
from stanchion_adapters.stores.term import Deposed, Fault
from stanchion_contracts.suites.store import Backend, Rig, StoreContract, applied


def rewriting(rewrite):
    class Rewriting(MemoryTerm):
        def _commit(self, changes):
            super()._commit(rewrite(changes))

    return Rewriting


class Unfenced(MemoryTerm):
    def _commit(self, changes):
        self._memory.records = applied([*self._memory.records.items(), *changes])


class FencedByAddress(MemoryTerm):
    def _confirm(self):
        if not self._memory.holder or self._memory.holder.address != self.address:
            raise Deposed


class ConfirmsFromMemory(MemoryTerm):
    def confirm(self):
        if self._over:
            raise StoreError("over")


class ReleasesAnyLock(MemoryTerm):
    def _release(self):
        self._memory.depose()


class NeverReleases(MemoryTerm):
    def _release(self):
        pass


class SharesItsRecords(MemoryTerm):
    def _read(self):
        return self._memory.records


class DeletesSubtrees(MemoryTerm):
    def _commit(self, changes):
        gone = tuple(f"{key}/" for key, value in changes if value is None)
        below = [(key, None) for key in self._memory.records if key.startswith(gone)]
        super()._commit([*changes, *below])


class OneRequestOnly(MemoryTerm):
    def _commit(self, changes):
        if sum(len(value or b"") for _, value in changes) > 2**20:
            raise Fault("too large")
        super()._commit(changes)


class RefusesHalfway(MemoryTerm):
    def commit(self, changes):
        for change in changes:
            super().commit([change])


class Truncates(MemoryTerm):
    def commit(self, changes):
        super().commit([(key, value[:VALUE_BYTES_MAX]) for key, value in changes])


class Stalling(MemoryTerm):
    """Writes part of its second batch, and the rest only once a successor has read."""

    def _commit(self, changes):
        self._confirm()
        if not self._memory.records:
            return super()._commit(changes)
        first, rest = self.halves(changes)
        self._memory.records.update(first)
        self._memory.stalled.set()
        self._memory.was_read.wait()
        self._memory.records.update(rest)
        raise Deposed

    def _read(self):
        records = super()._read()
        self._memory.was_read.set()
        return records


class WritesInKeyOrder(Stalling):
    def halves(self, changes):
        return sorted(changes)[:30], []


class ChecksOnlyBeforeWriting(Stalling):
    def halves(self, changes):
        return changes[:30], changes[30:]


class ForgetsOnClose(MemoryStore):
    def close(self):
        if self._term:
            self._memory.records.clear()
        super().close()


class ElectsEveryone(MemoryStore):
    def campaign(self, address, timeout_s):
        self._memory.depose()
        return super().campaign(address, timeout_s)


STALE_WRITE = ("a_deposed_leader_commits_nothing", ("a", b"stale"))
INTERRUPTED = ("an_interrupted_batch_leaves_a_prefix", 0)
OVERSIZED = ("an_oversized_value_is_taken_or_refused_before_any_write",)
ODD_KEYS = ("any_text_is_a_key_of_its_own",)
FLAWS = {
    "unfenced": (Unfenced, STALE_WRITE),
    "fenced by address": (FencedByAddress, STALE_WRITE),
    "confirms from memory": (ConfirmsFromMemory, ("a_deposed_leader_is_told_so",)),
    "releases any lock": (ReleasesAnyLock, ("a_deposed_leader_cannot_unseat_its_successor",)),
    "never releases": (NeverReleases, ("the_seat_is_free_as_soon_as_the_leader_leaves", "close")),
    "shares its records": (SharesItsRecords, ("a_read_is_the_callers_to_keep",)),
    "deletes subtrees": (DeletesSubtrees, ("deleting_a_key_keeps_the_keys_that_extend_it",)),
    "one request only": (OneRequestOnly, ("a_batch_may_run_to_megabytes",)),
    "refuses halfway": (RefusesHalfway, OVERSIZED),
    "truncates": (Truncates, OVERSIZED),
    "writes in key order": (WritesInKeyOrder, INTERRUPTED),
    "checks only before writing": (ChecksOnlyBeforeWriting, INTERRUPTED),
    "forgets on close": (ForgetsOnClose, ("records_outlive_every_connection",)),
    "elects everyone": (ElectsEveryone, ("of_simultaneous_candidates_one_wins",)),
    "deletes last": (
        rewriting(lambda changes: sorted(changes, key=lambda change: change[1] is None)),
        ("a_batch_applies_in_order",),
    ),
    "takes empty for deleted": (
        rewriting(lambda changes: [(key, value or None) for key, value in changes]),
        ("values_come_back_byte_for_byte",),
    ),
    "normalises paths": (
        rewriting(lambda changes: [(posixpath.normpath(key), value) for key, value in changes]),
        ODD_KEYS,
    ),
    "ignores case": (
        rewriting(lambda changes: [(key.lower(), value) for key, value in changes]),
        ODD_KEYS,
    ),
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_the_contract_catches_a_store_that(flaw, monkeypatch):
    flawed, (name, *arguments) = FLAWS[flaw]
    server = Memory()
    server.stalled, server.was_read = Event(), Event()
    if issubclass(flawed, MemoryTerm):
        monkeypatch.setattr(memory, "MemoryTerm", flawed)
    store = flawed if issubclass(flawed, MemoryStore) else MemoryStore

    def depose():
        if issubclass(flawed, Stalling):
            server.stalled.wait()
        server.depose()

    check = getattr(StoreContract(), f"test_{name}")
    with (
        Rig(Backend(open=lambda: store(server), depose=depose)) as rig,
        pytest.raises((AssertionError, StoreError, pytest.fail.Exception)),
    ):
        check(rig, *arguments)
