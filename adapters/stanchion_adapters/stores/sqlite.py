"""A store in one SQLite file, for schedulers that share a machine.

The leader is whoever holds `flock` on the file `<database>.lock`, which contains its address.
The kernel lets go of that lock however the process ends.
"""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from io import FileIO
from pathlib import Path
from urllib.parse import unquote

from stanchion.ports import Change, Store, StoreError, Term
from stanchion_adapters.stores.term import BaseTerm, Fault, reporting
from stanchion_adapters.stores.urls import redact

APPLICATION_ID = int.from_bytes(b"Stch")
BUSY_TIMEOUT_S = 10.0
LOCK_POLL_S = 0.05
PRIVATE = 0o600
FAILURES = (sqlite3.Error, OSError)


def open_sqlite(url: str) -> Store:
    """Open `sqlite:///relative/file` or `sqlite:////absolute/file`. A campaign creates it."""
    location = url.partition("://")[2]
    name = unquote(location[1:])
    if not location.startswith("/") or name in ("", ":memory:") or "?" in url or "\0" in name:
        raise StoreError(
            f"{redact(url)}: expected sqlite:///relative/file or sqlite:////absolute/file"
        )
    # Every name for the file must lead to the same lock.
    return SqliteStore(Path(os.path.realpath(name)))


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock_path = Path(f"{path}.lock")
        self._term: Term | None = None

    def campaign(self, address: str, timeout_s: float) -> Term | None:
        self.close()
        deadline = time.monotonic() + timeout_s
        with reporting(str(self._path), FAILURES), ExitStack() as held:
            while (lock := self._take_lock()) is None:
                if time.monotonic() >= deadline:
                    return None
                time.sleep(LOCK_POLL_S)
            held.enter_context(lock)
            lock.truncate(0)
            lock.write(address.encode())
            database = held.enter_context(closing(_connect(self._path)))
            _prepare(database, self._path)
            files = {self._lock_path: os.fstat(lock.fileno()), self._path: self._path.stat()}
            self._term = SqliteTerm(str(self._path), database, files, held.pop_all())
            return self._term

    def leader(self) -> str | None:
        with (
            reporting(str(self._path), FAILURES),
            suppress(FileNotFoundError),
            FileIO(self._lock_path) as lock,
        ):
            if not _try_lock(lock, fcntl.LOCK_SH):
                return lock.readall().decode() or None
        return None

    def close(self) -> None:
        if self._term:
            self._term.resign()

    def _take_lock(self) -> FileIO | None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = FileIO(os.open(self._lock_path, os.O_RDWR | os.O_CREAT, PRIVATE), "r+")
        if _try_lock(lock, fcntl.LOCK_EX):
            return lock
        lock.close()
        return None


class SqliteTerm(BaseTerm):
    def __init__(
        self,
        place: str,
        database: sqlite3.Connection,
        files: dict[Path, os.stat_result],
        held: ExitStack,
    ) -> None:
        super().__init__(place, FAILURES)
        self._database = database
        self._files = files
        self._held = held

    def _read(self) -> dict[str, bytes]:
        with _transaction(self._database):
            (verdict,) = self._database.execute("PRAGMA quick_check(1)").fetchone()
            if verdict != "ok":
                raise Fault(f"the file is damaged: {' '.join(verdict.split())}")
            # A value corrected by hand in the sqlite3 shell is text.
            return dict(self._database.execute("SELECT key, CAST(value AS BLOB) FROM records"))

    def _commit(self, changes: Sequence[Change]) -> None:
        with _transaction(self._database):
            self._confirm()
            for key, value in changes:
                if value is None:
                    self._database.execute("DELETE FROM records WHERE key = ?", (key,))
                else:
                    self._database.execute("REPLACE INTO records VALUES (?, ?)", (key, value))

    def _confirm(self) -> None:
        # A deleted lock file excludes nobody, and writes to a deleted database vanish.
        for path, opened in self._files.items():
            if not (path.exists() and os.path.samestat(path.stat(), opened)):
                raise Fault(f"leadership is lost: {path.name} was deleted or replaced")

    def _release(self) -> None:
        self._held.close()


def _try_lock(file: FileIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _connect(path: Path) -> sqlite3.Connection:
    # Never open an existing database: closing it would drop SQLite's own locks in this process.
    with suppress(FileExistsError):
        path.touch(PRIVATE, exist_ok=False)
    return sqlite3.connect(
        path, timeout=BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
    )


def _prepare(database: sqlite3.Connection, path: Path) -> None:
    """Make the database ours, private and durable, unless it belongs to something else."""
    database.execute("PRAGMA synchronous = FULL")
    database.execute("PRAGMA fullfsync = ON")
    with _transaction(database):
        if database.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
            if database.execute("SELECT name FROM sqlite_master").fetchall():
                raise Fault("this is another program's database, and is left as it is")
            database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            database.execute("CREATE TABLE records (key TEXT PRIMARY KEY, value BLOB NOT NULL)")
    for suffix in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError):
            os.chmod(f"{path}{suffix}", PRIVATE)
    database.execute("PRAGMA journal_mode = WAL")


@contextmanager
def _transaction(database: sqlite3.Connection) -> Iterator[None]:
    """Immediate even for a read, which so waits out a deposed leader's last commit."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        yield
