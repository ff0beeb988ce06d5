"""Every built-in store keeps the contract."""

from uuid import uuid4

import pytest

from stanchion_adapters.stores.memory import Memory, MemoryStore
from stanchion_adapters.stores.urls import open_store
from stanchion_contracts.suites.store import Backend, StoreContract


class TestMemory(StoreContract):
    @pytest.fixture
    def backend(self):
        memory = Memory()
        return Backend(open=lambda: MemoryStore(memory), depose=memory.depose)


class TestSqlite(StoreContract):
    @pytest.fixture
    def backend(self, tmp_path):
        url = f"sqlite:///{tmp_path}/state.db"
        return Backend(open=lambda: open_store(url), depose=(tmp_path / "state.db.lock").unlink)


class TestZooKeeper(StoreContract):
    @pytest.fixture(params=[None, "stanchion:pass:word"], ids=["open", "with-acls"])
    def backend(self, request, zookeeper, monkeypatch):
        path = f"/contract/{uuid4().hex}"
        if request.param:
            monkeypatch.setenv("STANCHION_ZK_AUTH", request.param)
        with zookeeper.client(auth_data=[("digest", request.param or "any:one")]) as client:

            def depose():
                (node,) = client.get_children(f"{path}/election")
                client.delete(f"{path}/election/{node}")

            yield Backend(open=lambda: open_store(zookeeper.url(path)), depose=depose)
