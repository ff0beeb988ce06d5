"""A Stanchion store on one Redis server, for `--store redis://host:6379/0`.

Leadership is a key that expires; the scheduler's regular `confirm` renews it. Run Redis with
`appendonly yes` and `appendfsync always`, and never promote a replica: it may lack commits.
"""

import time
from collections.abc import Sequence
from uuid import uuid4

from redis import Redis, RedisError

from stanchion.ports import Change, Store, Term
from stanchion_adapters.stores.term import BaseTerm, Deposed, reporting
from stanchion_adapters.stores.urls import redact

LEADER, RECORDS = "stanchion:leader", "stanchion:records"
LEASE_MS = 10_000
FAILURES = (RedisError, ValueError)

# A script runs alone, so no new leader can come between this check and what follows it.
FENCE = f"""
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return false end
redis.call('PEXPIRE', KEYS[1], {LEASE_MS})
"""
APPLY = """
for i = 2, #ARGV, 3 do
  if ARGV[i] == 'set' then redis.call('HSET', KEYS[2], ARGV[i + 1], ARGV[i + 2])
  else redis.call('HDEL', KEYS[2], ARGV[i + 1]) end
end
"""


def open_redis(url: str) -> Store:
    with reporting(redact(url), FAILURES):
        return RedisStore(Redis.from_url(url, socket_timeout=5), redact(url))


class RedisStore:
    def __init__(self, redis: Redis, place: str) -> None:
        self._redis, self._place = redis, place
        self._term: Term | None = None

    def campaign(self, address: str, timeout_s: float) -> Term | None:
        token, deadline = f"{uuid4()} {address}", time.monotonic() + timeout_s
        with reporting(self._place, FAILURES):
            while not self._redis.set(LEADER, token, nx=True, px=LEASE_MS):
                if time.monotonic() >= deadline:
                    return None
                time.sleep(0.05)
        self._term = RedisTerm(self._redis, self._place, token)
        return self._term

    def leader(self) -> str | None:
        with reporting(self._place, FAILURES):
            token = self._redis.get(LEADER)
        return token.decode().partition(" ")[2] if token else None

    def close(self) -> None:
        if self._term:
            self._term.resign()
        self._redis.close()


class RedisTerm(BaseTerm):
    def __init__(self, redis: Redis, place: str, token: str) -> None:
        super().__init__(place, FAILURES)
        self._redis, self._token = redis, token

    def _read(self) -> dict[str, bytes]:
        return {key.decode(): value for key, value in self._redis.hgetall(RECORDS).items()}

    def _commit(self, changes: Sequence[Change]) -> None:
        steps = (
            ("delete" if value is None else "set", key, value or b"") for key, value in changes
        )
        self._fenced(APPLY, *(part for step in steps for part in step))

    def _confirm(self) -> None:
        self._fenced("")

    def _release(self) -> None:
        self._fenced("redis.call('DEL', KEYS[1])")

    def _fenced(self, script: str, *arguments: str | bytes) -> None:
        script = f"{FENCE}{script} return true"
        if not self._redis.eval(script, 2, LEADER, RECORDS, self._token, *arguments):
            raise Deposed
