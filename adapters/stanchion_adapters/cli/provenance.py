"""Keeping the local cluster's state apart from a real cluster's, whichever store holds it."""

from collections.abc import Sequence

from stanchion.ports import Change, Store, Term
from stanchion_adapters.cli.failures import Exit, Failed

MARK: Change = ("local-cluster", b"This store belongs to Stanchion's local cluster.")


class MarkedStore:
    """The local cluster's store carries a mark, which the core never sees."""

    def __init__(self, store: Store, name: str, *, local: bool) -> None:
        self._store = store
        self._name = name
        self._local = local

    def campaign(self, address: str, timeout_s: float) -> Term | None:
        term = self._store.campaign(address, timeout_s)
        return term and _MarkedTerm(term, self._name, local=self._local)

    def leader(self) -> str | None:
        return self._store.leader()

    def close(self) -> None:
        self._store.close()


class _MarkedTerm:
    def __init__(self, term: Term, name: str, *, local: bool) -> None:
        self._term = term
        self._name = name
        self._local = local
        self._unwritten: list[Change] = []

    def read(self) -> dict[str, bytes]:
        records = self._term.read()
        marked = records.pop(MARK[0], None) is not None
        if marked and not self._local:
            raise self._mixed("the local cluster's state; leave out --master")
        if self._local and not marked:
            if records:
                raise self._mixed("a real cluster's state; name that cluster with --master")
            self._unwritten = [MARK]
        return records

    def commit(self, changes: Sequence[Change]) -> None:
        self._term.commit([*self._unwritten, *changes])
        self._unwritten = []

    def confirm(self) -> None:
        self._term.confirm()

    def resign(self) -> None:
        self._term.resign()

    def _mixed(self, what: str) -> Failed:
        return Failed(Exit.REFUSED, f"{self._name} holds {what}, or choose another --store")
