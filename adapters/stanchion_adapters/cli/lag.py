"""`lag`: the scaling rule on its own, once or as a server."""

from collections.abc import Mapping
from contextlib import closing

import click

from stanchion.values.autoscaling import Autoscaling
from stanchion_adapters.api.lag import Gauge, lag_of
from stanchion_adapters.cli.addresses import Address, listen_on
from stanchion_adapters.cli.failures import Exit, Failed
from stanchion_adapters.cli.files import loaded
from stanchion_adapters.cli.logs import log_option, logging_as, tell
from stanchion_adapters.cli.output import json_option, say, say_json
from stanchion_adapters.cli.signals import catching_signals
from stanchion_adapters.files.load import load_autoscaling
from stanchion_adapters.queues.monitors import Monitors


@click.command()
@click.argument("file", type=click.Path())
@click.option("--service", help="Whose autoscaling to read, if FILE has that of several.")
@click.option(
    "--serve",
    type=Address.parse,
    metavar="HOST:PORT",
    help="Answer each GET with a fresh reading, for KEDA's metrics-api trigger.",
)
@json_option
@log_option
def lag(
    file: str, service: str | None, serve: Address | None, as_json: bool, log_format: str
) -> None:
    """Read the queues in FILE, and say how many replicas they would wake from zero.

    FILE holds a KEDA ScaledObject, or Stanchion TOML with an autoscale table.
    """
    policy = _choose(file, loaded(load_autoscaling(file)), service)
    with closing(Monitors()) as queue:
        gauge = Gauge(policy, queue)
        if serve:
            with logging_as(log_format):
                _serve(gauge, serve)
            return
        verdict = gauge.read()
    if as_json:
        say_json(lag_of(verdict))
    elif verdict.lag is not None:
        say(f"Lag {verdict.lag}, {'active' if verdict.active else 'not active'}.", verdict.reason)
    if verdict.lag is None:
        raise Failed(Exit.UNAVAILABLE, verdict.warning or verdict.reason)


def _choose(file: str, policies: Mapping[str, Autoscaling], service: str | None) -> Autoscaling:
    if service is None and len(policies) == 1:
        (service,) = policies
    if service is None or service not in policies:
        message = f"{file}: choose one with --service: {', '.join(map(repr, policies))}"
        raise Failed(Exit.INVALID, message)
    return policies[service]


def _serve(gauge: Gauge, address: Address) -> None:
    from stanchion_adapters.api.keda import create_lag_app
    from stanchion_adapters.api.server import serving

    with (
        catching_signals() as signals,
        listen_on(address) as listener,
        serving(create_lag_app(gauge), listener),
    ):
        tell("lag", f"listening on {Address.of(listener).url}")
        signals.get()
