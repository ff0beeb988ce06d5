"""Mesos v1 JSON to and from Stanchion's values. It loads no HTTP or ZooKeeper library."""

from stanchion.offers.plans import Placed
from stanchion.scheduler.tasking import launch_operations
from stanchion.values.calls import Framework
from stanchion.values.services import Service
from stanchion_adapters.mesos.calls import encode_call, encode_operations, encode_subscribe
from stanchion_adapters.mesos.errors import CodecError
from stanchion_adapters.mesos.events import EventDecoder, decode_offers, decode_status
from stanchion_adapters.mesos.resources import Json

__all__ = [
    "CodecError",
    "EventDecoder",
    "decode_offers",
    "decode_status",
    "encode_call",
    "encode_launch",
    "encode_operations",
    "encode_subscribe",
]


def encode_launch(
    service: Service, placed: Placed, token: str, framework: Framework | None = None
) -> list[Json]:
    """A placement as the operations of an ACCEPT. The arguments are `launch_operations`'s."""
    return encode_operations(launch_operations(service, placed, token, framework))
