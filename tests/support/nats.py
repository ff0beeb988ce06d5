"""Real nats-server processes with JetStream, on loopback."""

import asyncio
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import nats
import pytest

from tests.support.zookeeper import free_ports

BINARY = shutil.which("nats-server", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
needs_nats = pytest.mark.skipif(BINARY is None, reason="nats-server is not installed")


class NatsServer:
    def __init__(self, name, folder, host, port, monitor_port, flags=()):
        self.name = name
        self.url = f"nats://{host}:{port}"
        self.monitor = f"http://{host}:{monitor_port}"
        self._addresses = [(host, port), (host, monitor_port)]
        self._log = folder / f"{name}.log"
        self._command = [BINARY, "-js", "-n", name, "-sd", folder / name, "-l", self._log]
        self._command += ["-a", host, "-p", str(port), "-m", str(monitor_port), *flags]

    def start(self):
        self._process = subprocess.Popen(self._command)
        deadline = time.monotonic() + 60
        while not all(map(_listening, self._addresses)):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"nats-server did not start:\n{self._log.read_text()}")
            time.sleep(0.05)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def jetstream(self, action):
        """Run `await action(js)` on a new connection, and return its result."""

        async def connected():
            async with await nats.connect(self.url, allow_reconnect=False) as client:
                return await action(client.jetstream())

        return asyncio.run(connected())


@contextmanager
def nats_server(folder):
    server = NatsServer("single", folder, "127.0.0.1", *free_ports(2))
    server.start()
    try:
        yield server
    finally:
        server.kill()


@contextmanager
def nats_cluster(folder):
    """Three nodes with the same ports, each on a loopback address of its own, as on three hosts."""
    hosts = ["127.0.0.1", "127.0.0.2", "127.0.0.3"]
    try:
        socket.create_server((hosts[-1], 0)).close()
    except OSError:
        pytest.skip(f"{hosts[-1]} is not a loopback address here")
    port, monitor_port, route_port = free_ports(3)
    routes = [f"nats://{host}:{route_port}" for host in hosts]
    with ExitStack() as running:
        servers = []
        for index, host in enumerate(hosts):
            flags = ["--cluster_name", "c", "--cluster", routes[index]]
            flags += ["--routes", ",".join(routes)]
            server = NatsServer(f"n{index}", folder, host, port, monitor_port, flags)
            server.start()
            running.callback(server.kill)
            servers.append(server)
        yield servers


def _listening(address):
    with suppress(OSError), socket.create_connection(address, timeout=1):
        return True
    return False
