"""Requests on httpx: the default driver's event stream, and the operator API."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
import msgspec

from stanchion_adapters.mesos.access import (
    ANSWER_TIMEOUT_S,
    CONNECT_TIMEOUT_S,
    OPERATOR_PATH,
    SCHEDULER_PATH,
    Access,
)
from stanchion_adapters.mesos.errors import MesosError, UnavailableError, refusal
from stanchion_adapters.mesos.masters import Master
from stanchion_adapters.mesos.recordio import RecordReader
from stanchion_adapters.mesos.subscription import Stream

ANSWER_BYTES_MAX = 2**30


def listen(master: Master, stream: Stream) -> None:
    def hold_socket(step: str, info: dict[str, Any]) -> None:
        if step == "connection.connect_tcp.complete":
            connection = info["return_value"]
            try:
                stream.line.hold("events", connection.get_extra_info("socket"))
            except MesosError:
                connection.close()
                raise

    request = _request(master, SCHEDULER_PATH, stream.request, stream.access, read_timeout_s=None)
    request.extensions["trace"] = hold_socket
    with _answer(request, stream.access, broken=MesosError) as response:
        stream.opened(master, response.headers.get("Mesos-Stream-Id"))
        reader = RecordReader()
        for piece in response.iter_raw():
            for record in reader.feed(piece):
                stream.events.put(record)


def ask_operator_api(master: Master, access: Access, call_type: str) -> bytes:
    call = {"type": call_type}
    request = _request(master, OPERATOR_PATH, call, access, read_timeout_s=ANSWER_TIMEOUT_S)
    answer = bytearray()
    # Reading changes nothing, so another master may be asked whatever became of the request.
    with _answer(request, access, broken=UnavailableError) as response:
        for piece in response.iter_raw():
            answer += piece
            if len(answer) > ANSWER_BYTES_MAX:
                raise MesosError(f"the answer is over the limit of {ANSWER_BYTES_MAX >> 20} MiB")
    return bytes(answer)


def _request(
    master: Master, path: str, call: object, access: Access, *, read_timeout_s: float | None
) -> httpx.Request:
    timeout = httpx.Timeout(ANSWER_TIMEOUT_S, connect=CONNECT_TIMEOUT_S, read=read_timeout_s)
    try:
        return httpx.Request(
            "POST",
            f"{master}{path}",
            content=msgspec.json.encode(call),
            headers=access.headers,
            extensions={"timeout": timeout.as_dict()},
        )
    except (httpx.InvalidURL, UnicodeError) as error:
        raise UnavailableError(str(error)) from None


@contextmanager
def _answer(
    request: httpx.Request, access: Access, *, broken: type[MesosError]
) -> Iterator[httpx.Response]:
    """A 200 answer, still to be read. A bare transport knows no proxies and follows no redirect."""
    secure = request.url.scheme == "https"
    trust = access.tls if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        with httpx.HTTPTransport(verify=trust) as transport:
            response = transport.handle_request(request)
            if response.status_code != 200:
                gist = next(response.iter_raw(), b"")
                raise refusal(response.status_code, gist, response.headers.get("Location"))
            yield response
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        raise UnavailableError(f"cannot connect: {error}") from None
    except httpx.HTTPError as error:
        raise broken(f"the connection failed: {error}") from None
