"""Lets one thread cut the connections on which others are blocked."""

import socket
import threading
from contextlib import suppress

from stanchion_adapters.mesos.errors import MesosError


class Line:
    def __init__(self) -> None:
        self.is_cut = False
        self._lock = threading.Lock()
        self._sockets: dict[str, socket.socket] = {}

    def hold(self, purpose: str, connection: socket.socket) -> None:
        """Drop this connection when the line is cut, or another takes over its purpose."""
        with self._lock:
            if self.is_cut:
                _shut(connection)
                raise MesosError("the subscription is closed")
            if earlier := self._sockets.get(purpose):
                earlier.close()
            # A descriptor of our own stays valid when TLS wraps the socket or its owner closes it.
            self._sockets[purpose] = socket.socket(fileno=socket.dup(connection.fileno()))

    def cut(self) -> None:
        with self._lock:
            self.is_cut = True
            while self._sockets:
                with self._sockets.popitem()[1] as connection:
                    _shut(connection)


def _shut(connection: socket.socket) -> None:
    """Unlike closing, this wakes a blocked reader and tells the master at once."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
