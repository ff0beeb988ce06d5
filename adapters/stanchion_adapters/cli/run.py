"""`run`: the scheduler and its API."""

import resource
import secrets
import socket
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any

import click

from stanchion.scheduler.effects import Cause, Refusal
from stanchion.scheduler.state import Files
from stanchion_adapters.api.app import create_app
from stanchion_adapters.api.server import serving
from stanchion_adapters.cli.addresses import (
    API_PORT,
    LOOPBACK,
    SPARE_API_PORTS,
    Address,
    api_url,
    listen_on,
)
from stanchion_adapters.cli.cards import TOKEN, given_token, leave_card
from stanchion_adapters.cli.failures import Refused
from stanchion_adapters.cli.files import loaded
from stanchion_adapters.cli.logs import log_option, logging_as, tell
from stanchion_adapters.cli.signals import catching_signals
from stanchion_adapters.cli.wiring import Setup, setup_options, subscription_options
from stanchion_adapters.files.load import load_contents, load_services
from stanchion_adapters.queues.monitors import Monitors
from stanchion_adapters.runtime.scheduler import Scheduler

STOP_WAIT_S = 3.0
FAREWELL_S = 2.0
"""How long the API outlives an uninstall, so that whoever asked for it learns that it is done."""


@click.command()
@click.argument("files", nargs=-1, type=click.Path())
@setup_options
@subscription_options
@click.option(
    "--listen",
    type=Address.parse,
    metavar="HOST:PORT",
    help=f"Where the API listens.  [default: {LOOPBACK}:{API_PORT}, or the next free port]",
)
@click.option(
    "--advertise",
    type=api_url,
    metavar="URL",
    help="Where standbys send their clients, if not to the address listened on.",
)
@log_option
def run(
    files: Sequence[str],
    listen: Address | None,
    advertise: str | None,
    log_format: str,
    **options: Any,
) -> None:
    """Keep the services in FILES running, and those already in the store.

    FILES are Stanchion TOML, Marathon JSON or KEDA YAML, in any mix. Several schedulers on one
    store elect a leader. Ctrl-C and SIGTERM leave a real cluster's tasks running; they stop the
    local cluster's, and keep its volumes.
    """
    read_at, setup = time.time(), Setup(**options)
    _allow_many_connections()
    with logging_as(log_format), catching_signals() as signals, ExitStack() as stack:
        services, framework = loaded(load_services(files)), setup.framework()
        store = stack.enter_context(setup.opened_store())
        listener = stack.enter_context(
            listen_on(listen) if listen else listen_on(Address(LOOPBACK, API_PORT), SPARE_API_PORTS)
        )
        address = advertise or api_url(Address.of(listener).known_as(socket.gethostname()).url)
        scheduler = Scheduler(
            store,
            stack.enter_context(setup.opened_mesos()),
            stack.enter_context(closing(Monitors())),
            framework,
            Files(services, read_at),
            address,
            setup.store_name,
        )
        stack.enter_context(_api(scheduler, listener))
        halt = _until_stopped(scheduler, signals)
        if halt is None:
            fate = "volumes are kept" if setup.local else "tasks go on running"
            tell("stop", f"stopping; {fate}")
        elif halt.cause is Cause.UNINSTALLED:
            tell("stop", halt.message)
            time.sleep(FAREWELL_S)
        else:
            raise Refused(halt.cause, halt.message)


@contextmanager
def _api(scheduler: Scheduler, listener: socket.socket) -> Iterator[None]:
    bound, given = Address.of(listener), given_token()
    token = given or secrets.token_urlsafe(32)
    urls = (bound.known_as("::1" if ":" in bound.host else LOOPBACK).url, scheduler.address)
    with (
        leave_card(urls, scheduler.store_name, None if given else token) as card,
        serving(create_app(scheduler, token, load_contents), listener),
    ):
        tell("api", f"listening on {bound.url}; the token is in {TOKEN if given else card}")
        yield


def _until_stopped(scheduler: Scheduler, signals: SimpleQueue[int | None]) -> Refusal | None:
    """The loop has a thread of its own, so that nothing it waits for can hold up a stop."""
    outcome = Future[Refusal | None]()

    def work() -> None:
        try:
            outcome.set_result(scheduler.run())
        except BaseException as error:
            outcome.set_exception(error)
        signals.put(None)

    Thread(target=work, name="loop", daemon=True).start()
    signals.get()
    scheduler.stop()
    return outcome.result() if wait([outcome], STOP_WAIT_S).done else None


def _allow_many_connections() -> None:
    """Each poll in flight takes a few descriptors, and the usual soft limit is low."""
    with suppress(ValueError, OSError):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 2**16)), hard))
