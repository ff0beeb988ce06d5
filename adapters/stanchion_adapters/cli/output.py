"""Writing to the terminal. Whatever a service is called, its name stays text."""

from collections.abc import Iterable, Sequence

import click
import msgspec
from rich.cells import cell_len

from stanchion_adapters.runtime.text import printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def say(*lines: str) -> None:
    if lines:
        click.echo("\n".join(map(printable, lines)))


def warn(text: str) -> None:
    click.echo(f"Warning: {printable(text)}", err=True)


def say_json(value: object) -> None:
    click.echo(msgspec.json.encode(value))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Plain columns, which `grep` and `awk` can read and which stay quick at 100,000 rows."""
    cells = [headings, *(["-" if c is None else printable(str(c)) for c in row] for row in rows)]
    widths = [max(map(_width, column)) + 2 for column in zip(*cells, strict=True)]
    return [
        "".join(c + " " * (w - _width(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)
