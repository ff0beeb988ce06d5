"""The fake's queues, and the pages that a real server would show for them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Final

Json = dict[str, object]


class Role(Enum):
    ALONE = auto()
    LEADER = auto()
    FOLLOWER = auto()
    """It lists the subscriptions, as if nothing had ever been delivered to them."""
    STANDBY = auto()
    """It holds no queues: a fault-tolerance standby, or a JetStream node without the streams."""


@dataclass(frozen=True)
class Cursor:
    position: int = 0
    unacknowledged: int = 0


@dataclass
class Log:
    """A channel or a stream."""

    retained: int = 0
    last_sequence: int = 0
    cursors: dict[tuple[str, str], Cursor] = field(default_factory=dict)
    """By durable name and queue group; a JetStream consumer has only the first."""

    def shown_by(self, role: Role) -> Mapping[tuple[str, str], Cursor]:
        return dict.fromkeys(self.cursors, Cursor()) if role is Role.FOLLOWER else self.cursors

    @property
    def first_sequence(self) -> int:
        return self.last_sequence and self.last_sequence - self.retained + 1


_STAN_STATES: Final[Mapping[Role, Json]] = {
    Role.ALONE: {"state": "STANDALONE"},
    Role.LEADER: {"state": "CLUSTERED", "role": "Leader"},
    Role.FOLLOWER: {"state": "CLUSTERED", "role": "Follower"},
    Role.STANDBY: {"state": "FT_STANDBY"},
}


def serverz(server_id: str, role: Role) -> Json:
    return {"server_id": server_id, "version": "0.23.2", **_STAN_STATES[role]}


def channelsz(name: str, log: Log, role: Role, *, with_members: bool) -> Json:
    members = [_member(*names, cursor) for names, cursor in log.shown_by(role).items()]
    return {
        "name": name,
        "msgs": log.retained,
        "first_seq": log.first_sequence,
        "last_seq": log.last_sequence,
        "subs_count": len(members),
        **_unless_empty("subscriptions", members if with_members else []),
    }


def jsz(
    server_id: str, role: Role, streams: Mapping[tuple[str, str], Log], *, with_consumers: bool
) -> Json:
    """`streams` is by account and name. Every account is shown, as when `acc` is not known."""
    held: dict[str, list[Json]] = {"$G": []}
    for (account, name), log in streams.items():
        details = held.setdefault(account, [])
        if with_consumers and role is not Role.STANDBY:
            details.append(_stream(server_id, role, name, log))
    accounts = [{"name": a, "id": a, **_unless_empty("stream_detail", held[a])} for a in held]
    cluster = {"meta_cluster": {"name": "c", "leader": "n1", "cluster_size": 3}}
    return {
        "server_id": server_id,
        **({} if role is Role.ALONE else cluster),
        "account_details": accounts,
    }


def _member(durable_name: str, queue_group: str, cursor: Cursor) -> Json:
    queue_name = ":".join(filter(None, (durable_name, queue_group)))
    return {
        "client_id": "worker",
        **({"queue_name": queue_name} if queue_group else {"durable_name": durable_name}),
        "is_durable": bool(durable_name),
        "is_offline": False,
        "last_sent": cursor.position,
        "pending_count": cursor.unacknowledged,
    }


def _stream(server_id: str, role: Role, name: str, log: Log) -> Json:
    # A node leaves itself out of the replicas, and n0 leads.
    others = ("n1", "n2") if role is Role.LEADER else ("n0", "n2")
    group = {"name": "c", "leader": "n0", "replicas": [{"name": other} for other in others]}
    consumers: list[Json] = [
        {
            "stream_name": name,
            "name": consumer,
            "delivered": {"consumer_seq": cursor.position, "stream_seq": cursor.position},
            "num_ack_pending": cursor.unacknowledged,
            "num_pending": min(log.retained, log.last_sequence - cursor.position),
            **({} if role is Role.ALONE else {"cluster": group}),
        }
        for (consumer, _), cursor in log.shown_by(role).items()
    ]
    return {
        "name": name,
        "cluster": {"leader": server_id} if role is Role.ALONE else group,
        "state": {
            "messages": log.retained,
            "first_seq": log.first_sequence,
            "last_seq": log.last_sequence,
            "consumer_count": len(consumers),
        },
        **_unless_empty("consumer_detail", consumers),
    }


def _unless_empty(key: str, items: list[Json]) -> Json:
    return {key: items} if items else {}
