"""Choose a store by the scheme of its URL, importing only that one."""

import re
from importlib.metadata import EntryPoint, entry_points

from stanchion.ports import Store, StoreError

GROUP = "stanchion.stores"
BUILT_IN = {
    "memory": "stanchion_adapters.stores.memory:open_memory",
    "sqlite": "stanchion_adapters.stores.sqlite:open_sqlite",
    "zk": "stanchion_adapters.stores.zookeeper:open_zookeeper",
}
SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]*)://")


def open_store(url: str) -> Store:
    """Open a built-in store, or one installed in the entry-point group `stanchion.stores`."""
    opener = _opener(url)
    try:
        open_url = opener.load()
    except (ImportError, AttributeError) as error:
        raise StoreError(f"{redact(url)}: cannot load {opener.value}: {error}") from error
    store: Store = open_url(url)
    return store


def redact(url: str) -> str:
    """The URL without the parts that can hold a secret: its credentials and its query."""
    scheme = match[0] if (match := SCHEME.match(url)) else ""
    before, at, location = url.removeprefix(scheme).rpartition("@")
    if "?" in before:
        # The "@" may be in the query, or the "?" in the password.
        return f"{scheme}***"
    return scheme + ("***@" if at else "") + re.sub(r"(?s)\?.*", "?***", location)


def _opener(url: str) -> EntryPoint:
    scheme = match[1].lower() if (match := SCHEME.match(url)) else ""
    if scheme in BUILT_IN:
        return EntryPoint(scheme, BUILT_IN[scheme], GROUP)
    installed = entry_points(group=GROUP)
    if scheme in installed.names:
        return installed[scheme]
    known = ", ".join(f"{name}://" for name in sorted({*BUILT_IN, *installed.names}))
    raise StoreError(f"{redact(url)}: a store's URL starts with one of {known}")
