"""An HTTP server that answers as a test tells it to, for what no sane master would do."""

import json
import socket
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

EMPTY_STATE = b'{"get_state": {}}'


def record(event):
    data = json.dumps(event, ensure_ascii=False).encode()
    return b"%d\n%s" % (len(data), data)


def subscribed(heartbeat_s=15):
    body = {"framework_id": {"value": "f"}, "heartbeat_interval_seconds": heartbeat_s}
    return record({"type": "SUBSCRIBED", "subscribed": body})


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.call, self.headers, self.client_address))
        with suppress(OSError):
            if self.server.refusal:
                self.answer(*self.server.refusal)
            elif self.path == "/api/v1":
                self.answer(200, EMPTY_STATE)
            elif self.call["type"] == "SUBSCRIBE":
                self.close_connection = True
                self.server.on_subscribe(self)
            else:
                self.server.on_call(self)

    def answer(self, status, body=b"", location=None):
        self.send_response(status)
        if location:
            self.send_header("Location", location)
        self.send_header("Content-Length", len(body))
        self.wfile.write(b"".join([*self._headers_buffer, b"\r\n", body]))
        self._headers_buffer.clear()

    def stream(self, *chunks, stream_id="stream-1"):
        self.send_response(200)
        if stream_id:
            self.send_header("Mesos-Stream-Id", stream_id)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in chunks:
            self.write(chunk)
        return self

    def write(self, chunk):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def hold(self):
        """Stay silent until the client hangs up."""
        with suppress(OSError):
            self.rfile.read()
        self.server.hung_up.set()

    def hang_up(self):
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)

    def log_message(self, *_):
        pass


class Stub(ThreadingHTTPServer):
    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Exchange)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if certificate else 'http'}://{self.address}"
        self.requests = []
        self.hung_up = threading.Event()
        self.refusal = None
        self.on_subscribe = lambda exchange: exchange.stream(subscribed()).hold()
        self.on_call = lambda exchange: exchange.answer(202)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def calls(self):
        return [call["type"] for call, _, _ in self.requests]

    def close(self):
        self.shutdown()
        self.server_close()
