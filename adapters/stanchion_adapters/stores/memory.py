"""A store in this process's memory, for tests and trials."""

from collections.abc import Sequence
from threading import Condition

from stanchion.ports import Change, Store, StoreError, Term
from stanchion_adapters.stores.term import BaseTerm, Deposed


def open_memory(url: str = "memory://") -> Store:
    """A new, empty store that nobody else can reach."""
    if url.partition("://")[2]:
        raise StoreError("a memory store has no name or path: write memory://")
    return MemoryStore(Memory())


class Memory:
    """What a server would hold. Several `MemoryStore`s on one of these compete to lead it."""

    def __init__(self) -> None:
        self.records: dict[str, bytes] = {}
        self.holder: MemoryTerm | None = None
        self.lock = Condition()

    def depose(self) -> None:
        """Take leadership away without telling the leader, as an expired session does."""
        with self.lock:
            self.holder = None
            self.lock.notify_all()


class MemoryStore:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._term: Term | None = None

    def campaign(self, address: str, timeout_s: float) -> Term | None:
        self.close()
        memory = self._memory
        with memory.lock:
            if not memory.lock.wait_for(lambda: memory.holder is None, timeout_s):
                return None
            self._term = memory.holder = MemoryTerm(memory, address)
            return self._term

    def leader(self) -> str | None:
        holder = self._memory.holder
        return holder.address if holder else None

    def close(self) -> None:
        if self._term:
            self._term.resign()


class MemoryTerm(BaseTerm):
    def __init__(self, memory: Memory, address: str) -> None:
        super().__init__("memory://")
        self._memory = memory
        self.address = address

    def _read(self) -> dict[str, bytes]:
        with self._memory.lock:
            return dict(self._memory.records)

    def _commit(self, changes: Sequence[Change]) -> None:
        with self._memory.lock:
            self._confirm()
            for key, value in changes:
                if value is None:
                    self._memory.records.pop(key, None)
                else:
                    self._memory.records[key] = value

    def _confirm(self) -> None:
        if self._memory.holder is not self:
            raise Deposed

    def _release(self) -> None:
        with self._memory.lock:
            self._confirm()
            self._memory.depose()
