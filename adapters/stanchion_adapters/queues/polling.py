"""Asking a queue's nodes over HTTP: all at once, by one deadline, and for a bounded size.

It uses asyncio because httpx's timeouts apply to each read, so only cancellation can stop a server
that answers a byte at a time.
"""

import asyncio
import ssl
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import cache
from threading import Thread
from typing import Final, Generic, TypeVar
from urllib.parse import quote, urlencode

import httpx
import msgspec

from stanchion.scaling.readings import Backlog, Reading, Unknown
from stanchion.scaling.validation import is_monitor_url
from stanchion.values.autoscaling import TlsFiles

T = TypeVar("T")
U = TypeVar("U")

TIMEOUT_S: Final = 5.0
ANSWER_BYTES_MAX: Final = 16 * 2**20


class UnusableAnswer(Exception):
    """Its text is the cause, fit for a log."""


class Page(msgspec.Struct, frozen=True):
    path: str
    status: int
    body: bytes

    def decode(self, kind: type[T]) -> T:
        if self.status != 200:
            raise UnusableAnswer(f"{self.path} answered with status {self.status}")
        try:
            return msgspec.json.decode(self.body, type=kind)
        except msgspec.ValidationError as error:
            raise UnusableAnswer(f"unexpected answer from {self.path}: {error}") from error
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise UnusableAnswer(f"{self.path} did not answer with JSON") from error


class Node:
    """One connection, so that a load balancer sends all of a poll's requests to the same node."""

    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client

    async def get(self, path: str, **query: str) -> Page:
        target = f"{path}?{urlencode(query, quote_via=quote)}" if query else path
        body = bytearray()
        async with self._client.stream("GET", target) as response:
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > ANSWER_BYTES_MAX:
                    raise UnusableAnswer(f"{path} answered with over {ANSWER_BYTES_MAX >> 20} MiB")
        return Page(path, response.status_code, bytes(body))


class Poll(Generic[T]):
    """Gathers the nodes' answers, each a `T`, until `judge` makes a sure reading of them."""

    def __init__(
        self,
        ask: Callable[[Node], Awaitable[T | Unknown]],
        judge: Callable[[Sequence[T]], Reading],
        tls: TlsFiles,
        timeout_s: float,
    ) -> None:
        self._ask, self._judge, self._tls, self._timeout_s = ask, judge, tls, timeout_s
        self._deadline = asyncio.get_running_loop().time() + timeout_s
        self._failures: set[str] = set()
        self.answers: list[T] = []

    async def gather(self, monitors: Sequence[str]) -> Reading:
        visits = [asyncio.create_task(self.visit(monitor, self._ask)) for monitor in monitors]
        for visit in asyncio.as_completed(visits):
            if (answer := await visit) is not None:
                self.answers.append(answer)
                reading = self._judge(self.answers)
                # Where a node does not list the subscription, another still may.
                if isinstance(reading, Backlog) and reading.subscribed:
                    return reading
        reading = self._judge(self.answers)
        if isinstance(reading, Unknown) and self._failures:
            return Unknown(f"{reading.cause} ({'; '.join(sorted(self._failures))})")
        return reading

    async def visit(self, monitor: str, ask: Callable[[Node], Awaitable[U | Unknown]]) -> U | None:
        """What one node says. If that is nothing of use, note why."""
        name = "a monitor"
        try:
            url = _base_url(monitor)
            name = url.netloc.decode()
            async with asyncio.timeout_at(self._deadline), self._client(url) as client:
                answer = await ask(Node(client))
        except httpx.InvalidURL:
            answer = Unknown("its URL is invalid")  # The error's text may quote a password.
        except TimeoutError:
            answer = Unknown(f"no answer within {self._timeout_s:g} s")
        except UnusableAnswer as error:
            answer = Unknown(str(error))
        except (httpx.HTTPError, OSError, UnicodeError) as error:
            answer = Unknown(str(error)[:200] or type(error).__name__)
        if isinstance(answer, Unknown):
            self._failures.add(f"{name}: {answer.cause}")
            return None
        return answer

    def _client(self, url: httpx.URL) -> httpx.AsyncClient:
        return httpx.AsyncClient(
            base_url=url.copy_with(userinfo=b""),  # httpx logs the URL of each request.
            auth=(url.username, url.password) if url.userinfo else None,
            headers={"Accept-Encoding": "identity"},
            verify=_usual_tls() if self._tls == TlsFiles() else _tls_from(self._tls),
            timeout=None,
            follow_redirects=False,
            trust_env=False,
        )


def run(poll: Coroutine[None, None, Reading]) -> Reading:
    """Run it on a thread of its own, which also cancels the requests that it left unfinished.

    The caller may be inside an event loop, and must not wait for a name lookup that hangs.
    """
    outcome = Future[Reading]()

    def work() -> None:
        with closing(poll), closing(asyncio.Runner()) as runner:
            try:
                outcome.set_result(runner.run(poll))
            except OSError as error:  # With no file descriptor left, not even a loop can start.
                outcome.set_result(Unknown(f"cannot poll: {error}"))
            except BaseException as error:
                outcome.set_exception(error)

    Thread(target=work, name="queue-poll", daemon=True).start()
    return outcome.result()


def _base_url(monitor: str) -> httpx.URL:
    if not is_monitor_url(monitor):
        raise httpx.InvalidURL("not a base URL")
    return httpx.URL(monitor)


@cache
def _usual_tls() -> ssl.SSLContext:
    return ssl.create_default_context()


def _tls_from(files: TlsFiles) -> ssl.SSLContext:
    """Read on each poll, so that renewed certificates need no restart."""
    try:
        context = ssl.create_default_context(cafile=files.ca_file)
        if files.cert_file:
            # An empty password fails on an encrypted key, where none would prompt on the terminal.
            context.load_cert_chain(files.cert_file, files.key_file, password="")
    except (OSError, ValueError) as error:
        paths = ", ".join(filter(None, (files.ca_file, files.cert_file, files.key_file)))
        raise UnusableAnswer(f"cannot load the TLS files {paths}: {error}") from error
    return context
