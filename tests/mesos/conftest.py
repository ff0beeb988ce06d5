import socket
import threading
import time
from contextlib import ExitStack, closing
from queue import SimpleQueue

import pytest

from stanchion.values.calls import Framework, Subscribe
from stanchion_adapters.mesos.connect import open_mesos
from tests.mesos.stub import Stub

PATIENCE_S = 60


class Client:
    def __init__(self, mesos):
        self.mesos = mesos

    def start(self, deliver=None):
        self.reports = SimpleQueue()
        request = Subscribe(Framework("test", "db"))
        self.subscription = self.mesos.subscribe(request, deliver or self.reports.put)

    def subscribe(self):
        """Returns the first report."""
        self.start()
        return self.next()

    def next(self):
        return self.reports.get(timeout=PATIENCE_S)

    def wait_until_idle(self):
        """Until no thread is left that could send or deliver anything."""
        deadline = time.monotonic() + PATIENCE_S
        while any(thread.name.startswith("mesos-") for thread in threading.enumerate()):
            assert time.monotonic() < deadline, "a subscription's threads outlive it"
            time.sleep(0.005)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield lambda closable: stack.enter_context(closing(closable))


@pytest.fixture
def new_stub(cleanup):
    return lambda certificate=None: cleanup(Stub(certificate))


@pytest.fixture
def stub(new_stub):
    return new_stub()


@pytest.fixture
def dead_url(cleanup):
    """Our own port, on which nothing listens."""
    bound = cleanup(socket.socket())
    bound.bind(("127.0.0.1", 0))
    return f"http://127.0.0.1:{bound.getsockname()[1]}"


@pytest.fixture
def connect(driver, cleanup):
    def connect(url, **settings):
        environ = {f"STANCHION_MESOS_{name}": str(value) for name, value in settings.items()}
        return Client(cleanup(open_mesos(url, driver, environ)))

    return connect
