from contextlib import ExitStack

import pytest

from stanchion_adapters.stores.urls import open_store
from tests.support.zookeeper import zookeeper  # noqa: F401

pytest.register_assert_rewrite("stanchion_contracts.suites.store")


@pytest.fixture(autouse=True)
def no_credentials(monkeypatch):
    monkeypatch.delenv("STANCHION_ZK_AUTH", raising=False)
    monkeypatch.delenv("STANCHION_ZK_AUTH_FILE", raising=False)


@pytest.fixture
def connect():
    """`open_store`, closing its stores when the test ends."""
    with ExitStack() as stores:

        def connect(url):
            store = open_store(url)
            stores.callback(store.close)
            return store

        yield connect


@pytest.fixture
def install_store(tmp_path, monkeypatch):
    """Put a distribution with this entry point on the path, as pip would."""

    def install(entry_point):
        metadata = tmp_path / "site" / "plug_in-1.0.dist-info"
        metadata.mkdir(parents=True)
        (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: plug-in\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text(f"[stanchion.stores]\n{entry_point}\n")
        monkeypatch.syspath_prepend(metadata.parent)

    return install
