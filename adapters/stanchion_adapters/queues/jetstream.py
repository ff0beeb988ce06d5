"""The queue port for JetStream."""

from functools import partial
from typing import Final

import httpx
import msgspec

from stanchion.scaling.jetstream import JetStreamNode, jetstream_backlog
from stanchion.scaling.readings import Reading, Unknown
from stanchion.values.autoscaling import JetStreamQueue, QueueAddress
from stanchion_adapters.queues.polling import TIMEOUT_S, Node, Poll, run

PEERS_MAX: Final = 32


class JetStreamMonitor:
    def __init__(self, timeout_s: float = TIMEOUT_S) -> None:
        self._timeout_s = timeout_s

    def read(self, address: QueueAddress) -> Reading:
        if not isinstance(address, JetStreamQueue):
            return Unknown("not a JetStream queue")
        return run(self._poll(address))

    def close(self) -> None:
        """No connection outlives its poll."""

    async def _poll(self, queue: JetStreamQueue) -> Reading:
        judge = partial(
            jetstream_backlog, stream=queue.stream, consumer=queue.consumer, account=queue.account
        )
        poll: Poll[JetStreamNode] = Poll(partial(_ask, queue), judge, queue.tls, self._timeout_s)
        reading = await poll.gather(queue.monitors)
        clustered = any(node.meta_cluster for node in poll.answers)
        if isinstance(reading, Unknown) and clustered and len(queue.monitors) == 1:
            peers = await poll.visit(queue.monitors[0], partial(_peers, queue.monitors[0]))
            return await poll.gather(peers or [])
        return reading


class _Varz(msgspec.Struct):
    connect_urls: tuple[str, ...] = ()


async def _ask(queue: JetStreamQueue, node: Node) -> JetStreamNode:
    return (await node.get("/jsz", acc=queue.account, consumers="true")).decode(JetStreamNode)


async def _peers(monitor: str, node: Node) -> list[str]:
    """Nodes announce only their client ports, so assume that all monitor on the same one.

    A password goes only to the host that it was written for.
    """
    announced = (await node.get("/varz")).decode(_Varz).connect_urls[:PEERS_MAX]
    hosts = {address.rpartition(":")[0].strip("[]") for address in announced}
    url = httpx.URL(monitor).copy_with(userinfo=b"")
    return [str(url.copy_with(host=host)) for host in sorted(hosts - {url.host})]
