"""Where things are under the store's path.

election/<owner>-0000000007     ephemeral; the lowest number leads; holds its address
records/framework-id            keys without a slash
buckets/2a/instances:web:0      the others, spread out so that zkCli can list any folder
"""

from dataclasses import dataclass
from urllib.parse import quote, unquote
from zlib import crc32

BUCKETS = 64
"""Part of the stored format: changing it hides existing records."""

RESERVED_NAMES = ("", ".", "..")


@dataclass(frozen=True)
class Layout:
    root: str

    @property
    def election(self) -> str:
        return f"{self.root}/election"

    @property
    def records(self) -> str:
        return f"{self.root}/records"

    @property
    def buckets(self) -> str:
        return f"{self.root}/buckets"

    @property
    def folders(self) -> tuple[str, ...]:
        return (self.election, self.records, self.buckets)

    def bucket(self, number: int) -> str:
        return f"{self.buckets}/{number:02x}"

    def path(self, key: str) -> str:
        name = f"%{key}" if key in RESERVED_NAMES else quote(key, safe="/").replace("/", ":")
        folder = self.bucket(crc32(key.encode()) % BUCKETS) if "/" in key else self.records
        return f"{folder}/{name}"

    def key(self, path: str) -> str | None:
        """The key that is kept at this path, or None if the node is somebody else's."""
        name = path.rpartition("/")[2]
        reserved = name.startswith("%") and name[1:] in RESERVED_NAMES
        key = name[1:] if reserved else unquote(name.replace(":", "/"))
        return key if self.path(key) == path else None
