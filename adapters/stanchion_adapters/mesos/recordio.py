"""RecordIO, which frames a subscription's events: a byte count, a newline, that many bytes."""

from collections.abc import Iterator

from stanchion_adapters.mesos.errors import CodecError

EVENT_BYTES_MAX = 64 * 2**20
_DIGITS_MAX = 20


def check_event_size(size: int) -> None:
    if size > EVENT_BYTES_MAX:
        raise CodecError(f"an event is over the limit of {EVENT_BYTES_MAX >> 20} MiB")


class RecordReader:
    """Takes a stream in pieces that may be cut anywhere."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, piece: bytes) -> Iterator[bytes]:
        """The records that this piece completes. Those before a fault come out before it raises."""
        buffer = self._buffer
        buffer += piece
        while buffer:
            digits, newline, _ = buffer[: _DIGITS_MAX + 1].partition(b"\n")
            if not digits.isdigit() or len(digits) > _DIGITS_MAX:
                raise CodecError(f"not RecordIO: expected a byte count, got {bytes(digits)!r}")
            size = int(digits)
            check_event_size(size)
            start = len(digits) + 1
            if not newline or len(buffer) < start + size:
                return
            record = bytes(buffer[start : start + size])
            del buffer[: start + size]
            yield record
