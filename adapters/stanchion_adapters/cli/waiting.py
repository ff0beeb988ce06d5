"""`--wait`: following a change until it is done."""

import time
from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

import click

from stanchion.scheduler.state import Link
from stanchion.scheduler.views import StatusView
from stanchion.values.words import counted
from stanchion_adapters.cli.client import Api
from stanchion_adapters.cli.failures import Exit, Failed, Refused
from stanchion_adapters.cli.output import say, warn
from stanchion_adapters.cli.status import explanation, progress_line

F = TypeVar("F", bound=Callable[..., None])

POLL_S = 0.25
STALLED_AFTER_S = 15.0
OUTAGE_S_MAX = 30.0
"""Long enough for a standby to take over."""
EXPLAINED_MAX = 5

timeout_option = click.option(
    "--timeout",
    "timeout_s",
    type=click.FloatRange(min=0),
    default=600,
    metavar="SECONDS",
    help="How long to wait. The change goes on regardless.  [default: 600]",
)


def wait_options(command: F) -> F:
    wait = click.option("--wait", is_flag=True, help="Show progress until it is done.")
    return wait(timeout_option(command))


def watching(api: Api, timeout_s: float) -> Iterator[StatusView]:
    """The status, again and again, through a change of leader, until the time is up."""
    began = answered_at = time.monotonic()
    trouble = None
    while True:
        try:
            view = api.status(tasks=False)
        except Refused as failure:
            down_s = time.monotonic() - answered_at
            if failure.exit_code != Exit.UNAVAILABLE or down_s >= min(timeout_s, OUTAGE_S_MAX):
                raise
            if failure.message != trouble:
                warn(trouble := failure.message)
        else:
            answered_at, trouble = time.monotonic(), None
            yield view
            if time.monotonic() - began >= timeout_s:
                return
        time.sleep(POLL_S)


def await_services(api: Api, names: Collection[str], timeout_s: float) -> None:
    shown: dict[str, str] = {}
    pending = list(names)
    explain_at = time.monotonic() + STALLED_AFTER_S
    for view in watching(api, timeout_s):
        services = {service.name: service for service in view.services}
        for name in pending:
            # A service that is removed, and has stopped, is not listed.
            line = progress_line(services[name]) if name in services else f"{name}: removed"
            if shown.get(name) != line:
                say(line)
                shown[name], explain_at = line, time.monotonic() + STALLED_AFTER_S
        if view.link is Link.SUBSCRIBED:
            pending = [name for name in pending if name in services and not services[name].settled]
        if not pending:
            return
        if time.monotonic() >= explain_at:
            explain_at = float("inf")
            _explain(api, pending)
    _explain(api, pending)
    message = f"{counted(len(pending), 'service')} still not settled after {timeout_s:g} s"
    raise Failed(Exit.TIMED_OUT, message)


def _explain(api: Api, names: list[str]) -> None:
    for name in names[:EXPLAINED_MAX]:
        say(f"{name} is held up:", *explanation(api, name))
