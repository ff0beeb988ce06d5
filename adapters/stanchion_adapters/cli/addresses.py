"""Addresses to listen on."""

import errno
import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from stanchion_adapters.cli.failures import Exit, Failed

LOOPBACK = "127.0.0.1"
API_PORT = 7070
SPARE_API_PORTS = (*range(API_PORT + 1, API_PORT + 10), 0)


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """`HOST:PORT`, or `:PORT` on loopback."""
        with suppress(ValueError):
            parts = urlsplit(f"//{text}")
            if parts.port is not None and parts.netloc == text and "@" not in text:
                return cls((parts.hostname or LOOPBACK).encode("idna").decode(), parts.port)
        raise ValueError(f"expected HOST:PORT, such as {LOOPBACK}:{API_PORT}")

    @classmethod
    def of(cls, listener: socket.socket) -> Self:
        return cls(*listener.getsockname()[:2])

    @property
    def url(self) -> str:
        return f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    def known_as(self, name: str) -> Self:
        """An address that stands for every interface cannot be connected to."""
        return self._replace(host=name) if ip_address(self.host).is_unspecified else self


def listen_on(address: Address, spare_ports: Sequence[int] = ()) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE and spare_ports:
            return listen_on(address._replace(port=spare_ports[0]), spare_ports[1:])
        cause = str(error.strerror).partition(" (")[0]
        raise Failed(Exit.UNAVAILABLE, f"cannot listen on {address.url}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def api_url(text: str) -> str:
    """The one spelling of an API's URL, so that two can be compared."""
    with suppress(ValueError):
        parts = urlsplit(text if "://" in text else f"http://{text}")
        plain = text.isascii() and text.isprintable() and not any(each in text for each in "@?# ")
        if plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            netloc = parts.netloc.lower()
            if parts.hostname == "localhost":
                netloc = netloc.replace("localhost", LOOPBACK)
            return f"{parts.scheme}://{netloc}{parts.path.rstrip('/')}"
    raise ValueError(f"expected a URL such as {Address(LOOPBACK, API_PORT).url}")
