"""Real ZooKeeper servers on loopback, from Debian's `zookeeper` package.

Import the `zookeeper` fixture for a server that a whole run shares. A test that kills servers
starts its own, with `with ZooKeeper(folder, size=3) as ensemble`.
"""

import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

import pytest
from kazoo.client import KazooClient

JAR = Path("/usr/share/java/zookeeper.jar")
LOGGER_JAR = JAR.with_name("slf4j-simple.jar")
LEAN_JVM = ["-Xmx3g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
START_TIMEOUT_S = 120
CONFIG = """\
tickTime=200
initLimit=100
syncLimit=25
minSessionTimeout=1000
maxSessionTimeout=60000
maxClientCnxns=0
clientPortAddress=127.0.0.1
admin.enableServer=false
4lw.commands.whitelist=srvr
forceSync=no
preAllocSize=1024
"""


def free_ports(count):
    with ExitStack() as held:
        listeners = [
            held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


class Node:
    def __init__(self, folder, port):
        self.folder = folder
        self.port = port
        self.address = f"127.0.0.1:{port}"
        self.process = None

    def start(self):
        """Start with the data it had, without waiting: see `ZooKeeper.wait`."""
        command = [
            "java",
            *LEAN_JVM,
            "-Dzookeeper.jmx.log4j.disable=true",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            *("-cp", f"{JAR}:{LOGGER_JAR}"),
            "org.apache.zookeeper.server.quorum.QuorumPeerMain",
            self.folder / "zoo.cfg",
        ]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def kill(self):
        if self.process:
            self.process.send_signal(signal.SIGKILL)
            self.process.wait()
            self.process = None

    def mode(self):
        """One of "standalone", "leader" and "follower", or None when it is not serving."""
        try:
            with socket.create_connection(("127.0.0.1", self.port), timeout=2) as connection:
                connection.sendall(b"srvr")
                with connection.makefile() as reply:
                    return reply.read().partition("Mode: ")[2].partition("\n")[0] or None
        except OSError:
            return None


class ZooKeeper:
    """One server, or an ensemble. Skips the test if ZooKeeper is not installed."""

    def __init__(self, folder, size=1):
        if not (JAR.exists() and shutil.which("java")):
            pytest.skip("ZooKeeper is not installed (apt-get install zookeeper)")
        ports = iter(free_ports(3 * size))
        numbers = range(1, size + 1)
        self.nodes = [Node(Path(folder, f"zookeeper-{n}"), next(ports)) for n in numbers]
        self.hosts = ",".join(node.address for node in self.nodes)
        peers = "".join(f"server.{n}=127.0.0.1:{next(ports)}:{next(ports)}\n" for n in numbers)
        for number, node in enumerate(self.nodes, start=1):
            node.folder.mkdir(parents=True)
            (node.folder / "myid").write_text(str(number))
            own = f"dataDir={node.folder}\nclientPort={node.port}\n"
            (node.folder / "zoo.cfg").write_text(CONFIG + own + (peers if size > 1 else ""))

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Start every node that is down, and wait until all serve."""
        for node in self.nodes:
            if node.process is None:
                node.start()
        self.wait()

    def kill(self):
        for node in self.nodes:
            node.kill()

    def wait(self):
        """Until every node that has not been killed serves."""
        deadline = time.monotonic() + START_TIMEOUT_S
        for node in self.nodes:
            while node.process and not node.mode():
                if node.process.poll() is not None or time.monotonic() > deadline:
                    log = (node.folder / "log").read_text()[-3000:]
                    raise RuntimeError(f"ZooKeeper on {node.address} does not serve:\n{log}")
                time.sleep(0.05)

    def url(self, path=None, *, session_timeout=None, hosts=None):
        """A store's URL, on a new path unless one is given. `hosts` may name a proxy."""
        query = f"?session_timeout={session_timeout}" if session_timeout else ""
        return f"zk://{hosts or self.hosts}{path or f'/test-{uuid4().hex}'}{query}"

    @contextmanager
    def client(self, **options):
        """A plain kazoo client, for looking at nodes and meddling with them."""
        client = KazooClient(self.hosts, timeout=30, **options)
        client.start(timeout=START_TIMEOUT_S)
        try:
            yield client
        finally:
            client.stop()
            client.close()


_shared = []


@pytest.fixture(scope="session")
def zookeeper(tmp_path_factory):
    # pytest makes a separate fixture for each module that imports this one.
    if _shared:
        yield _shared[0]
        return
    with ZooKeeper(tmp_path_factory.mktemp("zookeeper")) as server:
        _shared.append(server)
        yield server
        _shared.clear()
