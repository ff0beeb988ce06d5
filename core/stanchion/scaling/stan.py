"""Lag on NATS Streaming, and which node to believe."""

from collections.abc import Iterable

from stanchion.scaling.monitoring import Count, Monitored
from stanchion.scaling.readings import Backlog, Reading, Unknown


class StanMember(Monitored):
    last_sent: Count
    pending_count: Count
    queue_name: str = ""
    durable_name: str = ""


class StanChannel(Monitored):
    """`/streaming/channelsz?channel=X&subs=1`. A missing channel is `StanChannel(0, 0)`."""

    msgs: Count
    last_seq: Count
    subscriptions: tuple[StanMember, ...] | None = None
    subs_count: Count = 0


class StanServer(Monitored):
    """`/streaming/serverz`."""

    state: str
    role: str = ""


def stan_distrust(server: StanServer) -> Unknown | None:
    """Why this node's channels cannot be believed, or None if it is the serving node.

    A standby denies every channel, and a follower that is cut off answers with stale numbers.
    """
    match server.state, server.role:
        case ("STANDALONE" | "FT_ACTIVE", _) | ("CLUSTERED", "Leader"):
            return None
        case "CLUSTERED", role:
            return Unknown(f"not the cluster's leader: its role is {role[:32]!r}")
    return Unknown(f"not the serving node: its state is {server.state[:32]!r}")


def stan_backlog(
    channel: StanChannel, *, durable_name: str | None = None, queue_group: str | None = None
) -> Reading:
    """The lag of a queue group, durable or not, or of a plain durable subscriber."""
    if not (durable_name or queue_group):
        return Unknown("neither a durable name nor a queue group is given")
    if channel.subscriptions is None and channel.subs_count:
        return Unknown("the answer leaves out the subscriptions: ask with subs=1")
    members = [m for m in channel.subscriptions or () if _belongs(m, durable_name, queue_group)]
    if not members:
        return Backlog(channel.msgs, subscribed=False, last_sequence=channel.last_seq)
    # A newcomer shows 0, so the group is as far as its furthest member.
    position = max(member.last_sent for member in members)
    undelivered = max(0, channel.last_seq - position)
    unacknowledged = sum(member.pending_count for member in members)
    # Retention drops messages without moving the position or clearing what is pending.
    lag = min(channel.msgs, undelivered + unacknowledged)
    return Backlog(lag, last_sequence=channel.last_seq, position=position)


def stan_freshest(readings: Iterable[Reading]) -> Reading:
    """One reading from those of several nodes.

    More than one may be serving: when channels are partitioned, and briefly after an election.
    """
    backlogs = [reading for reading in readings if isinstance(reading, Backlog)]
    if not backlogs:
        return Unknown("no serving node answered")
    return max(backlogs, key=lambda b: (b.last_sequence, b.subscribed, b.position, b.lag))


def _belongs(member: StanMember, durable_name: str | None, queue_group: str | None) -> bool:
    if not queue_group:
        return member.durable_name == durable_name and not member.queue_name
    return member.queue_name == (f"{durable_name}:{queue_group}" if durable_name else queue_group)
