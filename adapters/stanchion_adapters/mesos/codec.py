"""Mesos v1 JSON to and from Stanchion's values. It loads no HTTP or ZooKeeper library."""

from stanchion_adapters.mesos.calls import encode_call, encode_operations, encode_subscribe
from stanchion_adapters.mesos.errors import CodecError
from stanchion_adapters.mesos.events import EventDecoder, decode_offers, decode_status

__all__ = [
    "CodecError",
    "EventDecoder",
    "decode_offers",
    "decode_status",
    "encode_call",
    "encode_operations",
    "encode_subscribe",
]
