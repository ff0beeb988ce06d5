"""Sends a subscription's calls over one kept-alive connection."""

import selectors
import threading
from http.client import HTTPConnection, HTTPException, HTTPSConnection

from stanchion_adapters.mesos.access import (
    ANSWER_TIMEOUT_S,
    CONNECT_TIMEOUT_S,
    SCHEDULER_PATH,
    Access,
)
from stanchion_adapters.mesos.errors import GIST_BYTES_MAX, MesosError, refusal
from stanchion_adapters.mesos.line import Line
from stanchion_adapters.mesos.masters import Master

LAST_ANSWER_TIMEOUT_S = 5.0


class Sender:
    """Built on http.client, as each task costs several calls and httpx's take far more CPU."""

    def __init__(self, master: Master, stream_id: str, access: Access, line: Line) -> None:
        self._master = master
        self._line = line
        self._lock = threading.Lock()
        self._headers = access.headers | {"Mesos-Stream-Id": stream_id}
        host, port = master.host, master.port
        self._connection = (
            HTTPSConnection(host, port, timeout=CONNECT_TIMEOUT_S, context=access.tls)
            if master.tls
            else HTTPConnection(host, port, timeout=CONNECT_TIMEOUT_S)
        )

    def post(self, body: bytes) -> None:
        """Send exactly once, following no redirect: the stream ID is good for this master only."""
        with self._lock:
            try:
                self._connect()
                self._connection.request("POST", SCHEDULER_PATH, body, self._headers)
                with self._connection.getresponse() as response:
                    answer = response.read(GIST_BYTES_MAX)
                    if not response.isclosed():
                        self._connection.close()
                if response.status not in (200, 202):
                    raise refusal(response.status, answer, response.getheader("Location"))
            except (OSError, HTTPException, MesosError) as error:
                self._connection.close()
                raise MesosError(f"{self._master}: {error}") from None

    def close(self) -> None:
        """Cut the line, after a short wait for any call under way.

        A master ends the stream before it answers TEARDOWN.
        """
        if self._lock.acquire(timeout=LAST_ANSWER_TIMEOUT_S):
            self._lock.release()
        self._line.cut()
        with self._lock:
            self._connection.close()

    def _connect(self) -> None:
        connection = self._connection
        if connection.sock is not None:
            # Between calls there is something to read only if the other end has hung up.
            with selectors.PollSelector() as selector:
                selector.register(connection.sock, selectors.EVENT_READ)
                if not selector.select(0):
                    return
            connection.close()
        connection.connect()
        connection.sock.settimeout(ANSWER_TIMEOUT_S)
        self._line.hold("calls", connection.sock)
