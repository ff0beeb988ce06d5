"""Readings from monitoring JSON that you have fetched and parsed yourself."""

import msgspec

from stanchion.scaling.jetstream import JetStreamNode, jetstream_backlog
from stanchion.scaling.readings import Reading, Unknown
from stanchion.scaling.stan import StanChannel, StanServer, stan_backlog, stan_distrust


def read_channelsz(
    channelsz: object,
    *,
    durable_name: str | None = None,
    queue_group: str | None = None,
    serverz: object = None,
) -> Reading:
    """Read `/streaming/channelsz?channel=X&subs=1`.

    Without the same node's `/streaming/serverz`, it is taken to be the serving one.
    """
    try:
        distrust = None if serverz is None else stan_distrust(msgspec.convert(serverz, StanServer))
        return distrust or stan_backlog(
            msgspec.convert(channelsz, StanChannel),
            durable_name=durable_name,
            queue_group=queue_group,
        )
    except msgspec.ValidationError as error:
        return Unknown(f"unexpected answer: {error}")


def read_jsz(*answers: object, stream: str, consumer: str, account: str = "$G") -> Reading:
    """Read `/jsz?acc=A&consumers=true`, from one server or from any nodes of a cluster."""
    try:
        nodes = [msgspec.convert(answer, JetStreamNode) for answer in answers]
    except msgspec.ValidationError as error:
        return Unknown(f"unexpected answer: {error}")
    return jetstream_backlog(nodes, stream=stream, consumer=consumer, account=account)
