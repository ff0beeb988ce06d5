"""The event stream on pymesos, which writes SUBSCRIBE and reads the events.

Its driver's own thread is never started. That thread is what tears the framework down when it
ends, subscribes again without backoff, acknowledges too early and reports its own death as a
Ctrl-C. Calls do not go through it either: it drops some, and strips others of their agent.
"""

import logging
import selectors
import signal
import socket
import sys
import threading
from contextlib import closing
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from stanchion_adapters.mesos.access import CONNECT_TIMEOUT_S
from stanchion_adapters.mesos.errors import (
    CodecError,
    MesosError,
    SettingsError,
    UnavailableError,
    refusal,
)
from stanchion_adapters.mesos.masters import Master
from stanchion_adapters.mesos.recordio import check_event_size
from stanchion_adapters.mesos.subscription import Stream

INSTALL = (
    "pip install setuptools wheel zombie-imp && "
    "CC=true LDSHARED=true pip install --no-build-isolation pymesos==0.3.15"
)
READ_BYTES = 2**20


def _import_pymesos() -> Any:
    """Without the SIGINT handler and the logging that it sets up, unless its user chose them."""
    if find_spec("pymesos") is None:
        raise SettingsError(f"pymesos is not installed. Use the httpx driver, or run: {INSTALL}")
    if "pymesos" not in sys.modules:
        if threading.current_thread() is not threading.main_thread():
            raise SettingsError("pymesos can first be loaded only on the main thread")
        handler = signal.getsignal(signal.SIGINT)
        try:
            import_module("pymesos")
        finally:
            signal.signal(signal.SIGINT, handler)
        # It logs whole events, and each failure reaches the scheduler as a report anyway.
        logger = logging.getLogger("pymesos")
        logger.handlers, logger.propagate = [logging.NullHandler()], False
    return sys.modules["pymesos"]


pymesos = _import_pymesos()


class _Socket(socket.socket):
    """Reads in large pieces, since pymesos copies all of an unfinished event after each."""

    beginning = b""
    event_bytes = 0

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        check_event_size(self.event_bytes)
        piece = super().recv(READ_BYTES, flags)
        self.beginning = self.beginning or piece
        self.event_bytes += len(piece)
        return piece


class _Driver(pymesos.MesosSchedulerDriver):  # type: ignore[misc, name-defined]
    def __init__(self, master: Master, stream: Stream) -> None:
        info = stream.request["subscribe"]["framework_info"]
        super().__init__(None, info, master.authority, failover=True)
        self._master = master.authority
        self._basic_credential = stream.access.headers.get("Authorization")
        self._target = master
        self._stream = stream

    @property
    def framework(self) -> Any:
        """As given: pymesos would drop GPU_RESOURCES, not having asked the master's version."""
        return self._framework

    def change_master(self, address: str) -> None:
        """Redirects are followed by the caller, which also minds their scheme."""

    def process_event(self, event: object) -> None:
        if self._stream.sender is None:
            self._stream.opened(self._target, self.stream_id)
        self._socket.event_bytes = 0
        self._stream.events.put(event)

    def on_close(self) -> None:
        pass

    def listen(self) -> None:
        if self._target.tls or ":" in self._target.host:
            raise UnavailableError(f"pymesos cannot speak {'TLS' if self._target.tls else 'IPv6'}")
        try:
            connection = pymesos.process.Connection(self._master, self)
        except OSError as error:
            raise UnavailableError(f"cannot connect: {error}") from None
        connection._sock = self._socket = _Socket(fileno=connection._sock.detach())
        with closing(connection):
            self._stream.line.hold("events", self._socket)
            self._send_request(connection)
            self._read_answer(connection)

    def _send_request(self, connection: Any) -> None:
        with selectors.PollSelector() as selector:
            selector.register(self._socket, selectors.EVENT_WRITE)
            answered = selector.select(CONNECT_TIMEOUT_S)
        if problem := connection.handle_connect_event() if answered else "timed out":
            raise UnavailableError(f"cannot connect: {problem}")
        self._socket.setblocking(True)
        while connection.want_write():
            if not connection.write():
                raise MesosError("the connection failed")

    def _read_answer(self, connection: Any) -> None:
        failure = None
        try:
            while connection.read():
                pass
        except MesosError:
            raise
        except Exception as error:  # pymesos has no exceptions of its own.
            failure = CodecError(f"pymesos cannot read the answer ({type(error).__name__})")
        status = connection._parser.get_status_code()
        if status and status != 200:
            body = self._socket.beginning.partition(b"\r\n\r\n")[2]
            raise refusal(status, body, connection._parser.get_headers().get("Location"))
        if failure:
            raise failure


def listen(master: Master, stream: Stream) -> None:
    _Driver(master, stream).listen()
