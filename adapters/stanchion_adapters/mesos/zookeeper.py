"""Finds the masters where they hold their election."""

import re
from contextlib import suppress

from kazoo.client import KazooClient
from kazoo.exceptions import KazooException, NoAuthError, NoNodeError
from kazoo.handlers.threading import KazooTimeoutError
from kazoo.hosts import collect_hosts

from stanchion_adapters.mesos import wire
from stanchion_adapters.mesos.errors import MesosError, SettingsError
from stanchion_adapters.mesos.masters import Master

TIMEOUT_S = 10.0
_CONTENDER = re.compile(r"json\.info_\d{10}")


class ZooKeeperMasters:
    """Lists the masters under `zk://[user:password@]hosts/path`, the leader first."""

    def __init__(self, url: str, *, tls: bool) -> None:
        credentials, _, place = url.removeprefix("zk://").rpartition("@")
        self._hosts, _, path = place.partition("/")
        self._path = "/" + path.strip("/")
        self._auth = [("digest", credentials)] if credentials else None
        self._tls = tls
        self._name = f"zk://{place}"
        try:
            if self._path == "/":
                raise ValueError("it has no path")
            collect_hosts(self._hosts)
        except ValueError as error:
            raise SettingsError(
                f"cannot use {self._name!r} as a master: {error}. Give zk://host:port,.../path"
            ) from None

    def __call__(self) -> list[Master]:
        # The question is rare, and a session of its own can never give a stale answer.
        client = KazooClient(self._hosts, timeout=TIMEOUT_S, auth_data=self._auth)
        try:
            client.start(timeout=TIMEOUT_S)
            masters = self._read(client)
        except NoNodeError:
            masters = []
        except NoAuthError:
            raise MesosError(f"{self._name}: not allowed to read it") from None
        except (KazooException, KazooTimeoutError):
            raise MesosError(f"{self._name}: ZooKeeper does not answer") from None
        finally:
            client.stop()
            client.close()
        if not masters:
            raise MesosError(f"{self._name}: no master is registered there")
        return masters

    def _read(self, client: KazooClient) -> list[Master]:
        children = client.get_children_async(self._path).get(timeout=TIMEOUT_S)
        masters = []
        for child in sorted(filter(_CONTENDER.fullmatch, children)):
            with suppress(NoNodeError, ValueError):  # Gone since the listing, or not a master's.
                data, _ = client.get_async(f"{self._path}/{child}").get(timeout=TIMEOUT_S)
                address = wire.parse(data, wire.MasterInfo).address
                if address and (host := address.hostname or address.ip):
                    found = Master(host, address.port)
                    masters.append(Master.at(found.authority, tls=self._tls))
        return masters
