"""Talking to a running scheduler."""

import ssl
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar
from urllib.parse import urlsplit

import click
import httpx
import msgspec
from click.core import ParameterSource

from stanchion.scheduler.effects import Cause
from stanchion.scheduler.views import StatusView
from stanchion_adapters.api.messages import Outcome, Problem, Trouble
from stanchion_adapters.cli.addresses import API_PORT, LOOPBACK, Address, api_url
from stanchion_adapters.cli.cards import TOKEN, given_token, started_here, token_for
from stanchion_adapters.cli.failures import Exit, Failed, Refused

T = TypeVar("T")

DEFAULT_URL = Address(LOOPBACK, API_PORT).url
REDIRECTS_MAX = 3
TIMEOUT = httpx.Timeout(180, connect=5)


def service_name(text: str) -> str:
    """Marathon's `/web` is the service `web`."""
    return text.lstrip("/")


def with_api(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `--api`, and gives the command an `Api` as its first argument."""

    @click.option(
        "--api",
        "url",
        type=api_url,
        metavar="URL",
        envvar="STANCHION_API",
        help=f"The scheduler's API.  [default: that of one started here, or {DEFAULT_URL}]",
    )
    @wraps(command)
    def connected(url: str | None, **options: Any) -> None:
        # `volumes --api URL destroy` means what `volumes destroy --api URL` does.
        context = click.get_current_context()
        if context.parent and context.get_parameter_source("url") != ParameterSource.COMMANDLINE:
            url = context.parent.params.get("url", url)
        command(Api(url), **options)

    return connected


class Api:
    def __init__(self, given: str | None) -> None:
        self._given = given
        self._home = DEFAULT_URL
        self._leader: str | None = None

    def status(self, service: str | None = None, *, tasks: bool = True) -> StatusView:
        query = {"tasks": tasks} if service is None else {"tasks": tasks, "service": service}
        return self.get("/v1/status", StatusView, query)

    def change(self, path: str, body: object, *, dry_run: bool = False) -> Outcome:
        return self.post(path, Outcome, body, {"dry_run": dry_run})

    def get(self, path: str, gives: type[T], query: dict[str, Any] | None = None) -> T:
        return self._ask(path, gives, query, None)

    def post(
        self, path: str, gives: type[T], body: object, query: dict[str, Any] | None = None
    ) -> T:
        return self._ask(path, gives, query, body)

    def _ask(self, path: str, gives: type[T], query: dict[str, Any] | None, body: object) -> T:
        """A read goes to whoever answered last, so that a wait hears how the leader ends."""
        home = self._given or started_here() or self._home
        url = self._leader if self._leader and body is None else home
        self._home, self._leader = home, None
        for _ in range(REDIRECTS_MAX):
            response = self._send(url, path, query, body)
            try:
                if response.is_success:
                    self._leader = url
                    return msgspec.json.decode(response.content, type=gives)
                problem = msgspec.json.decode(response.content, type=Problem)
                leader = problem.leader and api_url(problem.leader)
            except (ValueError, msgspec.DecodeError):
                message = (
                    f"{url} is not Stanchion's API, or has failed: HTTP {response.status_code}"
                )
                raise Refused(Cause.NOT_READY, message) from None
            if problem.cause == Trouble.UNAUTHORIZED:
                wrong = f"{url} rejects the token in {TOKEN}"
                missing = f"{url} needs its token for this: set {TOKEN} to it"
                raise Refused(problem.cause, wrong if given_token() else missing)
            if not leader:
                raise Refused(problem.cause, problem.message)
            url = leader
        raise Refused(Cause.NOT_READY, "the schedulers do not yet agree on their leader")

    def _send(
        self, url: str, path: str, query: dict[str, Any] | None, body: object
    ) -> httpx.Response:
        trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if url.startswith("https:"):
            trust.load_default_certs()
        try:
            with httpx.Client(verify=trust, trust_env=False, timeout=TIMEOUT) as client:
                if body is None:
                    return client.get(url + path, params=query)
                content, headers = msgspec.json.encode(body), self._headers(url)
                return client.post(url + path, params=query, content=content, headers=headers)
        except (httpx.InvalidURL, UnicodeError) as error:
            raise Failed(Exit.INVALID, f"cannot make the request: {error}") from None
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            advice = "start one, or name it with --api"
            if url != self._home:
                advice = "it was the leader, and a standby should soon take over"
            message = f"no scheduler answers at {url} ({error}); {advice}"
            raise Refused(Cause.NOT_READY, message) from None
        except httpx.HTTPError as error:
            doubt = "" if body is None else "; the change may or may not have been made"
            raise Refused(Cause.NOT_READY, f"{url} did not answer ({error}){doubt}") from None

    def _headers(self, url: str) -> dict[str, str]:
        """A change, like its token, goes only to a host that the user chose or runs."""
        chosen = _host(url) == _host(self._home)
        token = (given_token() if chosen else None) or token_for(url)
        if not (chosen or token):
            message = f"{self._home} is a standby; if you trust its leader, use --api {url}"
            raise Failed(Exit.UNAVAILABLE, message)
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        return {"Content-Type": "application/json", **bearer}


def _host(url: str) -> tuple[str, str | None]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname
