"""The local cluster, inside `run` or on its own."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from stanchion_adapters.cli.failures import Exit, Failed
from stanchion_adapters.cli.logs import log_option, logging_as, tell
from stanchion_adapters.cli.signals import catching_signals
from stanchion_contracts.local.cluster import LocalCluster, LocalClusterError

AGENTS = 3


@contextmanager
def local_cluster(
    folder: Path, port: int = 0, agents: int = AGENTS, credentials: tuple[str, str] | None = None
) -> Iterator[str]:
    """Gives its master's URL."""
    with ExitStack() as stack:
        try:
            local = stack.enter_context(LocalCluster(folder, port, agents, credentials=credentials))
        except LocalClusterError as error:
            raise Failed(Exit.UNAVAILABLE, str(error)) from None
        tell(
            "cluster", f"the local cluster is at {local.url}; tasks' output is in {local.sandboxes}"
        )
        yield local.url


@click.command()
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=".stanchion/cluster",
    show_default=True,
    help="Where its volumes and sandboxes are kept.",
)
@click.option("--port", type=click.IntRange(0, 65535), default=5050, show_default=True)
@click.option("--agents", type=click.IntRange(min=1), default=AGENTS, show_default=True)
@log_option
def cluster(folder: Path, port: int, agents: int, log_format: str) -> None:
    """Run the local cluster, so that schedulers can be killed and restarted against it.

    It is a stand-in for Mesos on loopback, whose agents run real processes. Give its URL to
    `stanchion run --master`. Stopping it stops the processes, and keeps the volumes.
    """
    with logging_as(log_format), catching_signals() as signals, local_cluster(folder, port, agents):
        warning = "every user of this host can run commands as you through this master"
        tell("cluster", warning, logging.WARNING)
        signals.get()
        tell("stop", "stopping; volumes are kept")
