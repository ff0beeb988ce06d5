"""The election, and a term whose every write is conditional on its election node.

A term begins only when all earlier election nodes are gone. ZooKeeper orders writes, so a
commit that is still on its way either landed before that, or fails its check.
"""

import logging
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from threading import Lock
from uuid import uuid4

from stanchion.ports import Change, Term
from stanchion_adapters.stores.term import BaseTerm, Deposed, Fault, reporting
from stanchion_adapters.stores.zookeeper.layout import BUCKETS, Layout
from stanchion_adapters.stores.zookeeper.session import Session, Write
from stanchion_adapters.stores.zookeeper.settings import Settings

MULTI_BYTES_MAX = 960_000
"""ZooKeeper drops the connection at a request of 1 MiB."""

WRITE_OVERHEAD_BYTES = 100
"""A write's headers and ACL, less the user's name."""

CANDIDATE = re.compile(r".*/[0-9a-f]{32}-[0-9]{10}")
CLOSE_WAIT_S = 2.0
CONFIRM_TRIES = 3

log = logging.getLogger(__name__)


class ZooKeeperStore:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._layout = Layout(settings.root)
        self._own_prefix = f"{self._layout.election}/{uuid4().hex}-"
        self._lock = Lock()
        self._session: Session | None = None
        self._term: Term | None = None

    def campaign(self, address: str, timeout_s: float) -> Term | None:
        deadline = time.monotonic() + timeout_s
        if self._term:
            self._term.resign()
        session = self._live_session()
        with reporting(self._settings.place):
            try:
                node = self._win(session, address, deadline)
            except BaseException:
                # It may hold an election node that no term would release.
                session.close()
                raise
        self._term = ZooKeeperTerm(self._settings, session, node) if node else None
        return self._term

    def leader(self) -> str | None:
        session = self._live_session()
        with reporting(self._settings.place):
            session.catch_up(self._layout.election)
            first = _candidates(session.children([self._layout.election]))[:1]
            address = next(session.values(first), None)
        return address.decode(errors="replace") if address else None

    def close(self) -> None:
        if self._session:
            self._session.close(CLOSE_WAIT_S)

    def _live_session(self) -> Session:
        with self._lock:
            if self._session is None or self._session.closed:
                self._session = Session(self._settings)
            return self._session

    def _win(self, session: Session, address: str, deadline: float) -> str | None:
        """Stand only when the seat is empty, so that a waiting standby writes nothing."""
        session.catch_up(self._layout.election)
        while True:
            candidates = _candidates(session.watch(self._layout.election))
            # A node of ours is left over from a lost connection.
            ours = [node for node in candidates if node.startswith(self._own_prefix)]
            for node in ours:
                session.delete(node)
            if candidates == ours and (won := self._stand(session, address)):
                return won
            if time.monotonic() >= deadline:
                return None
            session.await_change(deadline - time.monotonic())

    def _stand(self, session: Session, address: str) -> str | None:
        for folder in (self._layout.root, *self._layout.folders):
            session.ensure(folder)
        node = session.create_numbered(self._own_prefix, address.encode())
        if node is None or _candidates(session.children([self._layout.election]))[:1] == [node]:
            return node
        session.delete(node)
        return None


class ZooKeeperTerm(BaseTerm):
    def __init__(self, settings: Settings, session: Session, node: str) -> None:
        super().__init__(settings.place)
        self._credentials = settings.credentials
        self._layout = Layout(settings.root)
        self._session = session
        self._node = node
        self._existing: set[str] = set()

    def _read(self) -> dict[str, bytes]:
        keys = self._survey()
        values = self._session.values(keys)
        return {
            key: value
            for key, value in zip(keys.values(), values, strict=True)
            if value is not None
        }

    def _commit(self, changes: Sequence[Change]) -> None:
        if not self._existing:
            self._survey()
        overhead = WRITE_OVERHEAD_BYTES + len((self._credentials or "").encode())
        for multi in _split(list(self._writes(changes)), overhead):
            self._session.write(multi, fence=self._node)

    def _confirm(self) -> None:
        for _ in range(CONFIRM_TRIES):
            asked = time.monotonic()
            self._session.catch_up(self._node)
            if not self._session.exists(self._node):
                raise Deposed
            # A yes is stale if this process was paused while it came.
            if time.monotonic() - asked < self._session.timeout_s / 3:
                return
        raise Fault("ZooKeeper answers too slowly to confirm leadership")

    def _release(self) -> None:
        try:
            self._session.delete(self._node)
        except Fault:
            self._session.close()

    def _survey(self) -> dict[str, str]:
        """Learn which nodes exist, and return each record's key by its path."""
        layout, session = self._layout, self._session
        possible = {layout.bucket(number) for number in range(BUCKETS)}
        buckets = sorted(possible.intersection(session.children([layout.buckets])))
        keys = {}
        for path in session.children([layout.records, *buckets]):
            if (key := layout.key(path)) is None:
                log.warning("%s: ignoring %r, which is not a record of ours", self._place, path)
            else:
                keys[path] = key
        if self._credentials:
            self._protect([*keys, *buckets])
        self._existing = {*keys, *buckets, *layout.folders}
        return keys

    def _protect(self, nodes: list[str]) -> None:
        """Close a store that is older than its credentials, and its path if that is ours alone."""
        layout, session = self._layout, self._session
        if not all(map(session.has_our_acl, layout.folders)):
            # Folders go last, so that the next term resumes this if it is cut short.
            session.set_our_acl([*nodes, *layout.folders])
        if session.is_open(layout.root) and {*session.children([layout.root])} == {*layout.folders}:
            session.set_our_acl([layout.root])

    def _writes(self, changes: Sequence[Change]) -> Iterator[Write]:
        """A multi has no upsert. As the only writer, we know what exists; a failure ends that."""
        for key, value in changes:
            path = self._layout.path(key)
            if value is None:
                if path in self._existing:
                    self._existing.remove(path)
                    yield Write("delete", path)
            elif path in self._existing:
                yield Write("set", path, value)
            else:
                folder = path.rpartition("/")[0]
                if folder not in self._existing:
                    yield Write("create", folder)
                self._existing.update((folder, path))
                yield Write("create", path, value)


def _candidates(nodes: Iterable[str]) -> list[str]:
    return sorted(filter(CANDIDATE.fullmatch, nodes), key=lambda node: node[-10:])


def _split(writes: Iterable[Write], overhead_bytes: int) -> Iterator[list[Write]]:
    multi: list[Write] = []
    total = 0
    for write in writes:
        size = len(write.path.encode()) + len(write.value) + overhead_bytes
        if multi and total + size > MULTI_BYTES_MAX:
            yield multi
            multi, total = [], 0
        multi.append(write)
        total += size
    if multi:
        yield multi
