"""The typed edge around kazoo: one ZooKeeper session, in which every wait is bounded."""

import logging
import select
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from socket import socket
from threading import Event, Lock, Thread
from typing import Any, Literal, NamedTuple

from kazoo.client import KazooClient
from kazoo.exceptions import (
    KazooException,
    NoAuthError,
    NodeExistsError,
    NoNodeError,
    NotEmptyError,
    RolledBackError,
)
from kazoo.handlers.threading import KazooTimeoutError, SequentialThreadingHandler
from kazoo.security import OPEN_ACL_UNSAFE, make_digest_acl

from stanchion_adapters.stores.term import Deposed, Fault
from stanchion_adapters.stores.zookeeper.settings import AUTH, Settings

IN_FLIGHT_MAX = 100
"""kazoo blocks the caller, with no timeout, once a few hundred requests wait to be sent."""

REFUSALS = {
    NoAuthError: f"access is denied; check {AUTH}",
    NodeExistsError: "somebody else created this node",
    NoNodeError: "this node, or its parent, was deleted by somebody else",
    NotEmptyError: "somebody else has put nodes under this one",
}

# Below this level kazoo logs passwords, values, and every attempt to reconnect.
KAZOO_LOG = logging.getLogger(f"{__name__}.kazoo")
KAZOO_LOG.setLevel(logging.ERROR)


class Write(NamedTuple):
    action: Literal["create", "set", "delete"]
    path: str
    value: bytes = b""


class Sockets(SequentialThreadingHandler):  # type: ignore[misc]
    """kazoo's usual handler, with two changes."""

    def __init__(self, connect_timeout_s: float) -> None:
        super().__init__()
        self._connect_timeout_s = connect_timeout_s

    def create_connection(self, **options: object) -> Any:
        """kazoo would spend the whole session timeout on one machine that is switched off."""
        return super().create_connection(**options | {"timeout": self._connect_timeout_s})

    def select(
        self, readers: list[socket], writers: list[socket], _: object, timeout_s: float
    ) -> tuple[list[socket], list[socket], list[socket]]:
        """kazoo builds an epoll object here several times a request, which is most of a read."""
        poll = select.poll()
        for reader in readers:
            poll.register(reader, select.POLLIN)
        for writer in writers:
            poll.register(writer, select.POLLOUT)
        ready = dict(poll.poll(timeout_s * 1000))
        return (
            [reader for reader in readers if reader.fileno() in ready],
            [writer for writer in writers if writer.fileno() in ready],
            [],
        )


class Session:
    """Closes itself when an answer fails to come, so that its ephemeral nodes cannot linger."""

    def __init__(self, settings: Settings) -> None:
        credentials = settings.credentials
        self.timeout_s = settings.session_timeout_s
        self._acl = OPEN_ACL_UNSAFE
        if credentials:
            self._acl = [make_digest_acl(*credentials.split(":", 1), all=True)]
        self._client = KazooClient(
            hosts=settings.hosts,
            timeout=self.timeout_s,
            handler=Sockets(self.timeout_s / len(settings.hosts.split(","))),
            default_acl=self._acl,
            auth_data=[("digest", credentials)] if credentials else None,
            connection_retry={"max_tries": -1, "delay": 0.05, "max_delay": 0.5},
            logger=KAZOO_LOG,
        )
        self._connected = self._client.start_async()
        self._changed = Event()
        self._closing = Lock()
        self._stopped = Event()

    @property
    def closed(self) -> bool:
        return self._closing.locked()

    def close(self, wait_s: float = 0) -> None:
        # kazoo's stop() lasts as long as a silent server makes it.
        if self._closing.acquire(blocking=False):
            Thread(target=self._stop, name="zookeeper-close", daemon=True).start()
        self._changed.set()
        self._stopped.wait(wait_s)

    def values(self, paths: Iterable[str]) -> Iterator[bytes | None]:
        """Each node's data, or None where there is no node."""
        for answer in self._pipeline(self._client.get_async, paths):
            yield None if answer is None else answer[0] or b""

    def children(self, folders: Sequence[str]) -> list[str]:
        """The paths of all the folders' children. A missing folder has none."""
        listings = self._pipeline(self._client.get_children_async, folders)
        return [
            f"{folder}/{name}"
            for folder, names in zip(folders, listings, strict=True)
            for name in names or ()
        ]

    def watch(self, folder: str) -> list[str]:
        """As `children`, and `await_change` returns once they may have changed."""
        self._changed.clear()
        names = self._ask(self._client.get_children_async, folder, watch=self._note_change)
        return [f"{folder}/{name}" for name in names or ()]

    def await_change(self, timeout_s: float) -> None:
        self._changed.wait(timeout_s)

    def catch_up(self, path: str) -> None:
        """Bring our server, which may be a lagging follower, level with ZooKeeper's leader."""
        self._ask(self._client.sync_async, path)

    def exists(self, path: str) -> bool:
        return self._ask(self._client.exists_async, path) is not None

    def ensure(self, path: str, *, shared: bool = False) -> None:
        """Create the node unless it exists. Any parents that it needs are open to everyone."""
        if path and not self.exists(path):
            self.ensure(path.rpartition("/")[0], shared=True)
            self._ask(self._client.create_async, path, acl=OPEN_ACL_UNSAFE if shared else None)

    def create_numbered(self, prefix: str, value: bytes) -> str | None:
        """Create an ephemeral, sequential node. None if its folder has gone."""
        path: str | None = self._ask(
            self._client.create_async, prefix, value=value, ephemeral=True, sequence=True
        )
        return path

    def delete(self, path: str) -> None:
        self._ask(self._client.delete_async, path)

    def has_our_acl(self, path: str) -> bool:
        return self._has_acl(path, self._acl)

    def is_open(self, path: str) -> bool:
        return self._has_acl(path, OPEN_ACL_UNSAFE)

    def set_our_acl(self, paths: Iterable[str]) -> None:
        list(self._pipeline(lambda path: self._client.set_acls_async(path, self._acl), paths))

    def write(self, writes: Sequence[Write], fence: str) -> None:
        """Apply all of the writes or none, and none unless the node `fence` exists."""
        multi = self._client.transaction()
        multi.check(fence, -1)
        for action, path, value in writes:
            if action == "create":
                multi.create(path, value)
            elif action == "set":
                multi.set_data(path, value)
            else:
                multi.delete(path)
        fenced, *outcomes = self._ask(lambda _: multi.commit_async(), fence)
        if isinstance(fenced, NoNodeError):
            raise Deposed
        paths = (fence, *(write.path for write in writes))
        for path, outcome in zip(paths, (fenced, *outcomes), strict=True):
            if isinstance(outcome, Exception) and not isinstance(outcome, RolledBackError):
                raise _refusal(path, outcome)

    def _has_acl(self, path: str, acl: object) -> bool:
        answer = self._ask(self._client.get_acls_async, path)
        return answer is not None and answer[0] == acl

    def _ask(self, send: Callable[..., Any], path: str, **options: object) -> Any:
        return self._answer(path, self._send(send, path, **options))

    def _pipeline(self, send: Callable[..., Any], paths: Iterable[str]) -> Iterator[Any]:
        waiting: deque[tuple[str, Any]] = deque()
        for path in paths:
            waiting.append((path, self._send(send, path)))
            if len(waiting) == IN_FLIGHT_MAX:
                yield self._answer(*waiting.popleft())
        while waiting:
            yield self._answer(*waiting.popleft())

    def _send(self, send: Callable[..., Any], path: str, **options: object) -> Any:
        if self.closed:
            raise Fault("the ZooKeeper session is over")
        if not self._connected.wait(self.timeout_s):
            self.close()
            raise Fault(f"no server with a quorum could be reached in {self.timeout_s:g} s")
        return send(path, **options)

    def _answer(self, path: str, request: Any) -> Any:
        """The answer, or None if the node was missing, or was there already."""
        try:
            return request.get(timeout=self.timeout_s)
        except (NoNodeError, NodeExistsError):
            return None
        except (NoAuthError, NotEmptyError) as error:
            raise _refusal(path, error) from error
        except KazooTimeoutError as error:
            self.close()
            raise Fault(f"ZooKeeper did not answer in {self.timeout_s:g} s") from error
        except KazooException as error:
            self.close()
            raise Fault(f"the ZooKeeper session failed ({type(error).__name__})") from error

    def _note_change(self, _event: object) -> None:
        self._changed.set()

    def _stop(self) -> None:
        with suppress(KazooException):
            self._client.stop()
            self._client.close()
        self._stopped.set()


def _refusal(path: str, error: Exception) -> Fault:
    return Fault(f"{path}: {REFUSALS.get(type(error), type(error).__name__)}")
