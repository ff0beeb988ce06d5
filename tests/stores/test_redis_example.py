"""The example store, installed as a plug-in, on a real Redis."""

import shutil
import subprocess
import time
from pathlib import Path

import pytest

from stanchion.ports import StoreError
from stanchion_adapters.stores.urls import open_store
from stanchion_contracts.suites.store import Backend, StoreContract
from tests.support.zookeeper import free_ports

redis = pytest.importorskip("redis", reason="the redis package is not installed")

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


@pytest.fixture(scope="module")
def redis_url(tmp_path_factory):
    if not shutil.which("redis-server"):
        pytest.skip("Redis is not installed (apt-get install redis-server)")
    (port,) = free_ports(1)
    url = f"redis://:hunter2@127.0.0.1:{port}/0"
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    command += ["--requirepass", "hunter2", "--dir", tmp_path_factory.mktemp("redis")]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + 60
            while not answers(url):
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.02)
            yield url
        finally:
            server.kill()


def answers(url):
    try:
        with redis.Redis.from_url(url) as client:
            return client.ping()
    except redis.ConnectionError:
        return False


@pytest.fixture(autouse=True)
def installed(install_store, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    install_store("redis = redis_store:open_redis")


class TestRedis(StoreContract):
    @pytest.fixture
    def backend(self, redis_url):
        with redis.Redis.from_url(redis_url) as client:
            client.flushdb()
            yield Backend(
                open=lambda: open_store(redis_url),
                depose=lambda: client.delete("stanchion:leader"),
            )


def test_a_wrong_password_is_a_store_error_that_does_not_show_it(redis_url, connect):
    with pytest.raises(StoreError, match=r"redis://\*\*\*@127") as caught:
        connect(redis_url.replace("hunter2", "hunter3")).campaign("a:1", 0)
    assert "hunter" not in str(caught.value)
