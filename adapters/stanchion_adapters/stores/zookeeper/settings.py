"""How to reach ZooKeeper: the URL, and credentials from the environment."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from stanchion.ports import StoreError
from stanchion_adapters.stores.term import Fault, reporting
from stanchion_adapters.stores.urls import redact

AUTH = "STANCHION_ZK_AUTH"
AUTH_FILE = "STANCHION_ZK_AUTH_FILE"
SESSION_TIMEOUT_S = 10.0
HOST = re.compile(r"(?:(?:[\w-]{1,63}(?:\.|\b))++|\[[0-9a-fA-F:.]+\])(?::(?P<port>[0-9]{1,5}))?")


@dataclass(frozen=True)
class Settings:
    hosts: str
    root: str
    session_timeout_s: float
    credentials: str | None = field(repr=False)

    @property
    def place(self) -> str:
        return f"zk://{self.hosts}{self.root}"


def parse_settings(url: str, environment: Mapping[str, str]) -> Settings:
    with reporting(redact(url)):
        if "@" in url:
            raise Fault(f"a URL shows in process lists: put credentials in {AUTH} or {AUTH_FILE}")
        location, _, query = url.partition("://")[2].partition("?")
        hosts, _, path = location.partition("/")
        return Settings(_hosts(hosts), _root(path), _timeout_s(query), _credentials(environment))


def _hosts(hosts: str) -> str:
    for host in hosts.split(","):
        match = HOST.fullmatch(host)
        if not match or not 0 < int(match["port"] or 2181) < 65536:
            raise Fault("expected hosts such as zk://one:2181,two:2181/stanchion")
    return hosts


def _root(path: str) -> str:
    path = unquote(path).removesuffix("/")
    if not path.isprintable() or {"", ".", ".."} & set(path.split("/")):
        raise Fault("expected a path for this scheduler alone, such as zk://host:2181/stanchion")
    return f"/{path}"


def _timeout_s(query: str) -> float:
    if not query:
        return SESSION_TIMEOUT_S
    match = re.fullmatch(r"session_timeout=([0-9]+(?:\.[0-9]+)?)", query)
    if not match or not 1 <= float(match[1]) <= 600:
        raise Fault("the only option is session_timeout=SECONDS, from 1 to 600")
    return float(match[1])


def _credentials(environment: Mapping[str, str]) -> str | None:
    # An empty variable is an error: taking it as absent would leave the records open to all.
    if AUTH in environment and AUTH_FILE in environment:
        raise Fault(f"set {AUTH} or {AUTH_FILE}, not both")
    if AUTH in environment:
        source, credentials = AUTH, environment[AUTH]
    elif AUTH_FILE in environment:
        source = f"{AUTH_FILE} ({environment[AUTH_FILE]})"
        try:
            credentials = Path(environment[AUTH_FILE]).read_text("utf-8-sig").rstrip("\n")
        except OSError as error:
            raise StoreError(f"{source}: {error.strerror}") from error
        except UnicodeError:
            raise StoreError(f"{source}: not UTF-8") from None
    else:
        return None
    if not (re.fullmatch(r"[^:]+:.+", credentials) and credentials.isprintable()):
        raise StoreError(f"{source}: expected user:password")
    return credentials
