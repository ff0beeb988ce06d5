"""Lag on JetStream, and which node to believe."""

from collections.abc import Iterable, Sequence

from stanchion.scaling.monitoring import Count, Monitored
from stanchion.scaling.readings import Backlog, Reading, Unknown


class Peer(Monitored):
    name: str


class Group(Monitored):
    """The nodes that hold a stream or a consumer. `replicas` leaves out the answering node."""

    leader: str = ""
    replicas: tuple[Peer, ...] = ()

    @property
    def led_here(self) -> bool:
        return bool(self.leader) and Peer(self.leader) not in self.replicas


class Delivered(Monitored):
    stream_seq: Count = 0


class Consumer(Monitored):
    name: str
    num_pending: Count
    num_ack_pending: Count
    delivered: Delivered = Delivered()
    cluster: Group = Group()


class StreamState(Monitored):
    messages: Count
    last_seq: Count = 0
    consumer_count: Count = 0


class Stream(Monitored):
    name: str
    state: StreamState
    consumer_detail: tuple[Consumer, ...] = ()
    cluster: Group = Group()


class Account(Monitored):
    name: str
    id: str = ""
    stream_detail: tuple[Stream, ...] = ()


class MetaCluster(Monitored):
    leader: str = ""
    cluster_size: Count = 0


class JetStreamNode(Monitored):
    """`/jsz?acc=A&consumers=true`. A node lists only the streams and consumers that it holds."""

    server_id: str = ""
    disabled: bool = False
    meta_cluster: MetaCluster | None = None
    account_details: tuple[Account, ...] = ()


def jetstream_backlog(
    nodes: Iterable[JetStreamNode], *, stream: str, consumer: str, account: str = "$G"
) -> Reading:
    """A consumer's lag, from the answer of one server or those of any nodes of a cluster."""
    distinct = {node.server_id: node for node in nodes}.values()
    if not distinct:
        return Unknown("no node answered")
    clustered = [node for node in distinct if node.meta_cluster]
    # A node that is starting shows no cluster and no streams yet.
    enabled = clustered or [node for node in distinct if not node.disabled]
    if not enabled:
        return Unknown("JetStream is disabled")
    # The server answers for other accounts when it does not know the one asked for.
    accounts = [a for node in enabled for a in node.account_details if account in (a.name, a.id)]
    if not accounts:
        return Unknown(f"there is no JetStream account {account!r}")
    streams = [s for found in accounts for s in found.stream_detail if s.name == stream]
    copies = [(s.state, c) for s in streams for c in s.consumer_detail if c.name == consumer]
    if copies:
        return _from_leader(copies, clustered=bool(clustered))
    if any(s.state.consumer_count and not s.consumer_detail for s in streams):
        return Unknown("the answer leaves out the consumers: ask with consumers=true")
    if clustered and not _heard_every_holder(clustered, streams):
        return Unknown("the consumer may be on a node that did not answer or was not asked")
    states = (found.state for found in streams)
    newest = max(states, key=lambda state: state.last_seq, default=StreamState(0))
    return Backlog(newest.messages, subscribed=False, last_sequence=newest.last_seq)


def _from_leader(copies: Sequence[tuple[StreamState, Consumer]], *, clustered: bool) -> Reading:
    """A follower's counters do not follow deliveries or acknowledgements."""
    backlogs = [
        Backlog(
            min(state.messages, consumer.num_pending + consumer.num_ack_pending),
            last_sequence=state.last_seq,
            position=consumer.delivered.stream_seq,
        )
        for state, consumer in copies
        if consumer.cluster.led_here or not clustered
    ]
    if backlogs:
        return max(backlogs, key=lambda b: (b.last_sequence, b.position, b.lag))
    if leader := max(consumer.cluster.leader for _, consumer in copies):
        return Unknown(f"the consumer's leader {leader[:64]!r} did not answer or was not asked")
    return Unknown("the consumer has no leader")


def _heard_every_holder(nodes: Sequence[JetStreamNode], streams: Sequence[Stream]) -> bool:
    """A consumer lives on its stream's nodes, and a stream may live on any."""
    if streams:
        groups = [stream.cluster for stream in streams]
        return all(group.leader and len(group.replicas) < len(streams) for group in groups)
    clusters = [node.meta_cluster for node in nodes if node.meta_cluster]
    return all(cluster.leader and 0 < cluster.cluster_size <= len(nodes) for cluster in clusters)
