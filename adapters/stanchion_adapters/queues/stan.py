"""The queue port for NATS Streaming."""

from functools import partial

from stanchion.scaling.readings import Reading, Unknown
from stanchion.scaling.stan import (
    StanChannel,
    StanServer,
    stan_backlog,
    stan_distrust,
    stan_freshest,
)
from stanchion.values.autoscaling import QueueAddress, StanQueue
from stanchion_adapters.queues.polling import TIMEOUT_S, Node, Poll, run


class StanMonitor:
    def __init__(self, timeout_s: float = TIMEOUT_S) -> None:
        self._timeout_s = timeout_s

    def read(self, address: QueueAddress) -> Reading:
        if not isinstance(address, StanQueue):
            return Unknown("not a NATS Streaming queue")
        return run(self._poll(address))

    def close(self) -> None:
        """No connection outlives its poll."""

    async def _poll(self, queue: StanQueue) -> Reading:
        poll: Poll[Reading] = Poll(partial(_ask, queue), stan_freshest, queue.tls, self._timeout_s)
        return await poll.gather(queue.monitors)


async def _ask(queue: StanQueue, node: Node) -> Reading:
    # The role comes first, or a standby could deny the channel and then be promoted.
    if distrust := stan_distrust((await node.get("/streaming/serverz")).decode(StanServer)):
        return distrust
    page = await node.get("/streaming/channelsz", channel=queue.subject, subs="1")
    missing = (page.status, page.body.strip()) == (
        404,
        f"Channel {queue.subject} not found".encode(),
    )
    channel = StanChannel(msgs=0, last_seq=0) if missing else page.decode(StanChannel)
    return stan_backlog(channel, durable_name=queue.durable_name, queue_group=queue.queue_group)
