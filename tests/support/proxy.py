"""A TCP proxy between two loopback ports, whose connections can be cut or silenced."""

import socket
from contextlib import suppress
from threading import Event, Lock, Thread


class Proxy:
    """Use as `with Proxy(server_port) as proxy`, and point the client at `proxy.address`."""

    def __init__(self, port):
        self._target = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self._lock = Lock()
        self._sockets = set()
        self._refusing = False
        self._allowance = self._ambush = None
        self._requests_flow, self._replies_flow = Event(), Event()
        self.holding = Event()
        """Set once silence has held some bytes back."""
        self.heal()
        Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.refuse()
        self._requests_flow.set()
        self._replies_flow.set()
        _shut(self._listener)
        self._listener.close()

    def cut(self):
        """Drop the present connections. New ones work."""
        with self._lock:
            for connection in self._sockets:
                _shut(connection)

    def cut_after(self, request_bytes):
        """Cut, once, when clients have sent this many more bytes."""
        self._allowance = request_bytes

    def cut_during(self, marker, share):
        """Cut, once, after this share of the next request that holds the marker.

        Gives an event that is set when that request comes. A marker of None calls it off.
        """
        sprung = Event()
        self._ambush = marker and (marker, share, sprung)
        return sprung

    def refuse(self):
        """Drop the present connections, and new ones until `heal`."""
        self._refusing = True
        self.cut()

    def silence(self, *, requests=True, replies=True):
        """Keep connections open but hold their bytes, which arrive late after `heal`."""
        self.holding.clear()
        if requests:
            self._requests_flow.clear()
        if replies:
            self._replies_flow.clear()

    def heal(self):
        self._refusing = False
        self._requests_flow.set()
        self._replies_flow.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError), socket.create_connection(self._target) as server:
            with self._lock:
                if self._refusing:
                    return
                self._sockets |= {client, server}
            replies = Thread(
                target=self._pump, args=(server, client, self._replies_flow), daemon=True
            )
            replies.start()
            self._pump(client, server, self._requests_flow)
            replies.join()
            with self._lock:
                self._sockets -= {client, server}

    def _pump(self, source, sink, flow):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                if not flow.is_set():
                    self.holding.set()
                    flow.wait()
                if flow is self._requests_flow and (ambush := self._ambush) and ambush[0] in data:
                    self._ambush, self._allowance = None, round(len(data) * ambush[1])
                    ambush[2].set()
                if flow is self._requests_flow and self._allowance is not None:
                    if len(data) >= self._allowance:
                        last, self._allowance = data[: self._allowance], None
                        sink.sendall(last)
                        self.cut()
                        return
                    self._allowance -= len(data)
                sink.sendall(data)
        # Across a silent network, nobody hears the other side hang up either.
        flow.wait()
        _shut(sink)


def _shut(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
