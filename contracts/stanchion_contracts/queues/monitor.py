"""One node's monitoring port, over real HTTP on loopback, for tests to drive."""

import json
import ssl
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Lock, Thread
from typing import Self
from urllib.parse import parse_qsl, urlsplit

from stanchion.values.autoscaling import QueueAddress, StanQueue
from stanchion_contracts.queues.pages import Cursor, Log, Role, channelsz, jsz, serverz

__all__ = ["FakeMonitor", "Request", "Role"]


@dataclass(frozen=True)
class Request:
    path: str
    query: Mapping[str, str]
    authorization: str | None


class FakeMonitor:
    """Serves NATS Streaming's pages and JetStream's. Its attributes may be set at any time."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self.role = Role.ALONE
        self.down = False
        """Drop every connection. The port stays bound, so that nothing else can take it."""
        self.delay_s = 0.0
        """Wait this long before each answer."""
        self.byte_delay_s = 0.0
        """Wait this long before each byte of an answer."""
        self.requests: deque[Request] = deque(maxlen=1000)
        self._logs: dict[tuple[str | None, str], Log] = {}
        self._channel_answers: dict[str, object] = {}
        self._answers: dict[str, tuple[int, object]] = {}
        self._lock, self._closed = Lock(), Event()
        self._server = _Server(self)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def set_backlog(self, queue: QueueAddress, undelivered: int, unacknowledged: int = 0) -> None:
        """Publish or deliver messages until the subscription, created if need be, is so behind."""
        with self._lock:
            log, names = self._find(queue)
            position = max(log.cursors.get(names, Cursor()).position, unacknowledged)
            published = max(0, position + undelivered - log.last_sequence)
            log.last_sequence += published
            log.retained = max(log.retained + published, undelivered + unacknowledged)
            log.cursors[names] = Cursor(log.last_sequence - undelivered, unacknowledged)

    def set_unsubscribed(self, queue: QueueAddress, retained: int, last_sequence: int = 0) -> None:
        """Keep this many messages, and drop the subscription."""
        with self._lock:
            log, names = self._find(queue)
            log.retained = retained
            log.last_sequence = max(log.last_sequence, last_sequence, retained)
            log.cursors.pop(names, None)

    def set_channel(self, subject: str, answer: object) -> None:
        """Show exactly this JSON for a NATS Streaming channel."""
        self._channel_answers[subject] = answer

    def set_page(self, path: str, body: object, status: int = 200) -> None:
        """Answer this path, whatever the query, with these bytes, this text or this JSON."""
        self._answers[path] = status, body

    def _find(self, queue: QueueAddress) -> tuple[Log, tuple[str, str]]:
        if isinstance(queue, StanQueue):
            log = self._logs.setdefault((None, queue.subject), Log())
            return log, (queue.durable_name or "", queue.queue_group or "")
        return self._logs.setdefault((queue.account, queue.stream), Log()), (queue.consumer, "")

    def _answer(self, request: Request) -> tuple[int, object]:
        server_id = f"node-{self._server.server_port}"
        match request.path:
            case path if path in self._answers:
                return self._answers[path]
            case "/streaming/serverz":
                return 200, serverz(server_id, self.role)
            case "/streaming/channelsz":
                return self._channel(request.query)
            case "/jsz":
                streams = {(a, name): log for (a, name), log in self._logs.items() if a}
                detailed = request.query.get("consumers") in ("true", "1")
                return 200, jsz(server_id, self.role, streams, with_consumers=detailed)
            case "/varz":
                return 200, {"server_id": server_id}
        return 404, "404 page not found\n"

    def _channel(self, query: Mapping[str, str]) -> tuple[int, object]:
        name = query.get("channel", "")
        if self.role is not Role.STANDBY:
            if name in self._channel_answers:
                return 200, self._channel_answers[name]
            if log := self._logs.get((None, name)):
                return 200, channelsz(name, log, self.role, with_members=query.get("subs") == "1")
        return 404, f"Channel {name} not found\n"


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, monitor: FakeMonitor) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.monitor = monitor


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: _Server

    def handle(self) -> None:
        with suppress(OSError):  # A client may give up at any time.
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        monitor, url = self.server.monitor, urlsplit(self.path)
        request = Request(url.path, dict(parse_qsl(url.query)), self.headers["Authorization"])
        monitor.requests.append(request)
        if monitor.down or monitor._closed.wait(monitor.delay_s):
            raise ConnectionAbortedError
        with monitor._lock:
            answer = self._encoded(*monitor._answer(request))
        step = 1 if monitor.byte_delay_s else len(answer)
        for start in range(0, len(answer), step):
            if monitor._closed.wait(monitor.byte_delay_s):
                raise ConnectionAbortedError
            self.wfile.write(answer[start : start + step])

    def _encoded(self, status: int, body: object) -> bytes:
        kind = "text/plain; charset=utf-8" if isinstance(body, str | bytes) else "application/json"
        if not isinstance(body, bytes):
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
        head = (
            f"HTTP/1.1 {status} {self.responses[status][0]}\r\n"
            f"Content-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        return head.encode() + body
