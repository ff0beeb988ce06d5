"""The commands that change what runs, and destroy nothing."""

from collections.abc import Iterator, Sequence

import click
from msgspec.structs import asdict

from stanchion.scheduler.events import Remove, Restart, Scale
from stanchion.values.words import counted
from stanchion_adapters.api.messages import (
    FILES_BYTES_MAX,
    Action,
    ApplyFiles,
    Difference,
    Edit,
    File,
)
from stanchion_adapters.cli.client import Api, service_name, with_api
from stanchion_adapters.cli.failures import Exit, Failed
from stanchion_adapters.cli.output import say
from stanchion_adapters.cli.waiting import await_services, wait_options

MARKS = {
    Action.CREATE: "+ {service}: new, at version {version}, {wanted} wanted",
    Action.UPDATE: "~ {service}: a rolling update to version {version}",
    Action.ADJUST: "~ {service}: changed, with no restart",
    Action.KEEP: "= {service}: unchanged",
}


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path())
@click.option("--dry-run", is_flag=True, help="Show the difference, and change nothing.")
@wait_options
@with_api
def apply(api: Api, files: Sequence[str], dry_run: bool, wait: bool, timeout_s: float) -> None:
    """Create or update all the services in FILES, or none. Other services are left alone."""
    outcome = api.change("/v1/apply", ApplyFiles(tuple(_read(files))), dry_run=dry_run)
    say(*(line for difference in outcome.differences for line in _lines(difference)))
    if dry_run:
        say("This was a dry run: nothing has changed.")
    elif wait:
        await_services(api, [each.service for each in outcome.differences], timeout_s)


def _read(paths: Sequence[str]) -> Iterator[File]:
    room = FILES_BYTES_MAX
    for path in paths:
        try:
            with open(path, "rb") as file:
                content = file.read(room + 1)
        except OSError as error:
            raise Failed(Exit.INVALID, f"{path}: cannot be read: {error.strerror}") from None
        if (room := room - len(content)) < 0:
            message = f"{path}: one apply takes at most {FILES_BYTES_MAX >> 20} MiB of files"
            raise Failed(Exit.INVALID, message)
        yield File(click.format_filename(path), content)


def _lines(difference: Difference) -> Iterator[str]:
    yield MARKS[difference.action].format_map(asdict(difference))
    yield from (f"    {edit.field}: {_change(edit)}" for edit in difference.edits)


def _change(edit: Edit) -> str:
    if edit.old is None:
        return f"set to {edit.new}"
    if edit.new is None:
        return f"unset, from {edit.old}"
    return f"changed {edit.new}" if edit.old == edit.new else f"{edit.old} -> {edit.new}"


@click.command()
@click.argument("service", type=service_name)
@click.argument("count", type=click.IntRange(min=0))
@wait_options
@with_api
def scale(api: Api, service: str, count: int, wait: bool, timeout_s: float) -> None:
    """Run COUNT instances of SERVICE. Scaling down keeps volumes, and scaling up reuses them."""
    api.change("/v1/scale", Scale(service, count))
    say(f"Scaling {service} to {counted(count, 'instance')}.")
    if wait:
        await_services(api, [service], timeout_s)


@click.command()
@click.argument("service", type=service_name)
@click.argument("index", type=click.IntRange(min=0), required=False)
@wait_options
@with_api
def restart(api: Api, service: str, index: int | None, wait: bool, timeout_s: float) -> None:
    """Restart instance INDEX of SERVICE now, or roll through all of them. Volumes stay."""
    api.change("/v1/restart", Restart(service, index))
    say(f"Restarting {service}." if index is None else f"Restarting {service}-{index}.")
    if wait:
        await_services(api, [service], timeout_s)


@click.command()
@click.argument("service", type=service_name)
@wait_options
@with_api
def remove(api: Api, service: str, wait: bool, timeout_s: float) -> None:
    """Stop SERVICE. Its volumes stay, and applying it again reuses them."""
    api.change("/v1/remove", Remove(service))
    say(f"Removing {service}. Any volumes are kept: see `stanchion volumes`.")
    if wait:
        await_services(api, [service], timeout_s)
