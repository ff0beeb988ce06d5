"""Reading service files, and `check`."""

from collections.abc import Sequence
from typing import TypeVar

import click
from returns.pipeline import is_successful

from stanchion.values.words import counted
from stanchion_adapters.cli.failures import Exit, Failed
from stanchion_adapters.cli.output import say
from stanchion_adapters.files.load import Loaded, load_services

T = TypeVar("T")


def loaded(result: Loaded[T]) -> T:
    if is_successful(result):
        return result.unwrap()
    lines = [str(problem) for problem in result.failure()]
    heading = [f"{len(lines)} problems"] if len(lines) > 1 else []
    raise Failed(Exit.INVALID, "\n".join(heading + lines))


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path())
def check(files: Sequence[str]) -> None:
    """Report every problem in FILES: Stanchion TOML, Marathon JSON or KEDA YAML, in any mix."""
    services = loaded(load_services(files))
    say(f"No problems: {counted(len(services), 'service')} in {counted(len(files), 'file')}.")
