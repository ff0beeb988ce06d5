"""A store in ZooKeeper. `layout` says where things are, and only `session` touches kazoo."""

import os

from stanchion.ports import Store
from stanchion_adapters.stores.zookeeper.settings import parse_settings
from stanchion_adapters.stores.zookeeper.store import ZooKeeperStore


def open_zookeeper(url: str) -> Store:
    """Open `zk://host:port,host:port/path?session_timeout=10`. It connects on first use."""
    return ZooKeeperStore(parse_settings(url, os.environ))
