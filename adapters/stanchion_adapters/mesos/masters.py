"""Where the masters are, and the way to the one that leads."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self, TypeVar
from urllib.parse import urlsplit

from stanchion_adapters.mesos.errors import (
    MesosError,
    RedirectError,
    SettingsError,
    UnavailableError,
)

T = TypeVar("T")

REDIRECTS_MAX = 5


class Master(NamedTuple):
    host: str
    port: int
    tls: bool = False

    @classmethod
    def at(cls, location: str, *, tls: bool) -> Self:
        """From `host:port`, `//host:port/path` or a whole URL. Raises ValueError."""
        parts = urlsplit(location if "//" in location else f"//{location}")
        if parts.scheme not in ("", "http", "https"):
            raise ValueError("the scheme is not http or https")
        host = (parts.hostname or "").encode("idna").decode()
        if not host or not all(each.isalnum() or each in "-._:" for each in host):
            raise ValueError("the host is missing or malformed")
        tls = tls or parts.scheme == "https"
        return cls(host, (443 if tls else 80) if parts.port is None else parts.port, tls)

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return f"{'https' if self.tls else 'http'}://{self.authority}"


def parse_masters(text: str) -> tuple[Master, ...]:
    """Comma-separated URLs. One without a scheme has that of the one before."""
    if "@" in text:
        raise SettingsError(
            "the master's URL holds credentials: "
            "put them in STANCHION_MESOS_USER and STANCHION_MESOS_PASSWORD"
        )
    masters: list[Master] = []
    for url in map(str.strip, text.split(",")):
        try:
            if not masters and "://" not in url:
                raise ValueError("it has no scheme")
            if any(each in url.partition("//")[2].rstrip("/") for each in "/?#"):
                raise ValueError("something follows the port")
            masters.append(Master.at(url, tls="://" not in url and masters[-1].tls))
        except ValueError as error:
            raise SettingsError(
                f"cannot use {url!r} as a master: {error}. "
                "Give http://host:port, https://host:port or zk://hosts/path"
            ) from None
    return tuple(masters)


class Masters:
    """Takes requests to the leader, asking last the master that failed last."""

    def __init__(self, find: Callable[[], Sequence[Master]]) -> None:
        self._find = find
        self._failed_at: dict[Master, float] = {}

    def ask(self, request: Callable[[Master], T]) -> T:
        """Goes on to another master only after an answer which shows that nothing was done."""
        causes = []
        for master in sorted(self._find(), key=lambda each: self._failed_at.get(each, 0)):
            try:
                return self._follow_redirects(master, request)
            except UnavailableError as error:
                causes.append(str(error))
        raise MesosError("; ".join(dict.fromkeys(causes)))

    def _follow_redirects(self, master: Master, request: Callable[[Master], T]) -> T:
        for _ in range(REDIRECTS_MAX + 1):
            try:
                return request(master)
            except RedirectError as redirect:
                try:
                    # Whatever scheme the location has, TLS stays on.
                    master = Master.at(redirect.location, tls=master.tls)
                except ValueError as error:
                    raise UnavailableError(f"{master}: {redirect}: {error}") from None
            except MesosError as error:
                self._failed_at[master] = time.monotonic()
                raise type(error)(f"{master}: {error}") from None
        raise UnavailableError(f"{master}: the masters redirect to each other")
