"""What is peculiar to pymesos. The other tests here hold both drivers to the same behaviour."""

import os
import resource
import socket
import subprocess
import sys
import textwrap
from importlib.util import find_spec

import pytest

from stanchion.values.calls import Framework, Subscribe
from stanchion.values.reports import Subscribed
from stanchion_adapters.mesos.codec import encode_subscribe
from stanchion_adapters.mesos.connect import SettingsError
from tests.mesos.stub import subscribed

pymesos_only = pytest.mark.parametrize("driver", ["pymesos"], indirect=True)
needs_pymesos = pytest.mark.skipif(
    find_spec("pymesos") is None, reason="pymesos is not installed (see docs/mesos.md)"
)

PRELUDE = """
import logging, queue, signal, sys, threading
from stanchion.values.calls import Framework, Subscribe
from stanchion_adapters.mesos.connect import SettingsError, open_mesos

def subscribe():
    reports = queue.SimpleQueue()
    mesos = open_mesos(sys.argv[1], "pymesos")
    mesos.subscribe(Subscribe(Framework("test", "db")), reports.put)
    return mesos, reports
"""


def run(script, url):
    """In a process of its own, as importing pymesos changes the process."""
    command = [sys.executable, "-Wignore", "-c", PRELUDE + textwrap.dedent(script), url]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_without_pymesos_the_message_says_how_to_get_it(dead_url):
    done = run("sys.modules['pymesos'] = None; subscribe()", dead_url)
    assert "SettingsError: pymesos is not installed" in done.stderr
    assert "pip install --no-build-isolation pymesos" in done.stderr


@needs_pymesos
def test_the_stock_driver_does_tear_down_on_stop(stub):
    script = """
        import pymesos
        class Stopper(pymesos.Scheduler):
            def registered(self, driver, *_):
                driver.stop()
        address = sys.argv[1].removeprefix("http://")
        pymesos.MesosSchedulerDriver(Stopper(), {"name": "test"}, address, failover=True).run()
    """
    run(script, stub.url)
    assert stub.calls == ["SUBSCRIBE", "TEARDOWN"]


@needs_pymesos
@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("mesos.close()", 0),
        ("raise RuntimeError", 1),
        ("signal.raise_signal(signal.SIGINT)", -2),
        ("signal.raise_signal(signal.SIGTERM)", -15),
    ],
)
def test_no_way_of_ending_tears_down(stub, ending, status):
    script = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        mesos, reports = subscribe()
        reports.get()
        {ending}
    """
    assert run(script, stub.url).returncode == status
    assert stub.hung_up.wait(60)
    assert stub.calls == ["SUBSCRIBE"]


@needs_pymesos
def test_it_leaves_signals_and_logs_alone_even_when_it_fails(stub):
    stub.on_subscribe = lambda e: e.stream(subscribed(), b"6\nsecret").hold()
    script = """
        logging.basicConfig(level=logging.DEBUG)
        signal.signal(signal.SIGINT, handler := lambda *_: print("interrupted"))
        _, reports = subscribe()
        print(*(type(reports.get()).__name__ for _ in range(2)))
        assert signal.getsignal(signal.SIGINT) is handler
    """
    done = run(script, stub.url)
    assert (done.returncode, done.stdout, done.stderr) == (0, "Subscribed Disconnected\n", "")


@needs_pymesos
def test_loading_it_off_the_main_thread_is_explained(dead_url):
    done = run("threading.Thread(target=subscribe).start()", dead_url)
    assert "SettingsError: pymesos can first be loaded only on the main thread" in done.stderr


@pymesos_only
def test_it_subscribes_exactly_as_the_default_driver_does(stub, connect):
    connect(stub.url).subscribe()
    assert stub.requests[0][0] == encode_subscribe(Subscribe(Framework("test", "db")))


@pymesos_only
def test_it_is_never_asked_to_speak_tls(new_stub, connect):
    follower, leader = new_stub(), new_stub()
    with pytest.raises(SettingsError, match="cannot speak TLS"):
        connect(f"https://{leader.address}")
    follower.refusal = 307, b"", f"https://{leader.address}"
    assert "cannot speak TLS" in connect(follower.url).subscribe().cause
    assert leader.calls == []


@pymesos_only
def test_ipv6_is_explained(stub, connect):
    url = f"http://[::ffff:127.0.0.1]:{stub.server_port}"
    assert "cannot speak IPv6" in connect(url).subscribe().cause


@pymesos_only
def test_a_name_that_does_not_resolve_is_a_disconnection(stub, connect, monkeypatch):
    def fail(*_):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket.socket, "connect", fail)
    assert "not known" in connect(stub.url).subscribe().cause


@pymesos_only
def test_a_master_that_takes_no_connection_is_given_up(connect, cleanup, monkeypatch):
    full = cleanup(socket.create_server(("127.0.0.1", 0), backlog=0))
    cleanup(socket.create_connection(full.getsockname()))
    client = connect(f"http://127.0.0.1:{full.getsockname()[1]}")
    monkeypatch.setattr("stanchion_adapters.mesos.pymesos_driver.CONNECT_TIMEOUT_S", 0.1)
    assert "cannot connect: timed out" in client.subscribe().cause


def test_descriptors_above_1023(stub, connect, request):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    descriptors = [os.open(os.devnull, os.O_RDONLY) for _ in range(1024)]
    request.addfinalizer(lambda: list(map(os.close, descriptors)))
    assert connect(stub.url).subscribe() == Subscribed("f")
