"""`volumes`, and the commands that destroy data. Each lists what it would destroy, and asks."""

from collections.abc import Iterable, Sequence

import click

from stanchion.scheduler.effects import Cause
from stanchion.scheduler.events import Command, DestroyVolumes, Replace, Uninstall
from stanchion.scheduler.views import StatusView, VolumeView
from stanchion.values.words import counted
from stanchion_adapters.api.messages import Nothing
from stanchion_adapters.cli.client import Api, service_name, with_api
from stanchion_adapters.cli.failures import Exit, Failed, Refused
from stanchion_adapters.cli.output import json_option, say, say_json, table, warn
from stanchion_adapters.cli.waiting import await_services, timeout_option, wait_options, watching

Volumes = tuple[VolumeView, ...]

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


@click.group(invoke_without_command=True, subcommand_metavar="[list | destroy ID...]")
@json_option
@with_api
def volumes(api: Api, as_json: bool) -> None:
    """List volumes, or destroy spare ones."""
    if click.get_current_context().invoked_subcommand is None:
        _list(api, as_json)


@volumes.command("list")
@json_option
@with_api
def list_volumes(api: Api, as_json: bool) -> None:
    """List the volumes, after searching the cluster for orphans. This is the default."""
    _list(api, as_json)


def _list(api: Api, as_json: bool) -> None:
    found = _surveyed(api)
    if as_json:
        say_json(found)
    else:
        say(*_table(found) if found else ["There are no volumes."])


@volumes.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@yes_option
@with_api
def destroy(api: Api, ids: Sequence[str], yes: bool) -> None:
    """Destroy orphans, or the volumes of instances that are no longer wanted."""
    named = set(ids)
    doomed = [volume for volume in _surveyed(api) if volume.id in named]
    _with_consent(api, "/v1/volumes/destroy", DestroyVolumes(tuple(ids)), _loss(doomed), yes)
    say("The order is stored. `stanchion volumes` lists each until Mesos has destroyed it.")


@click.command()
@click.argument("service", type=service_name)
@click.argument("index", type=click.IntRange(min=0))
@yes_option
@wait_options
@with_api
def replace(api: Api, service: str, index: int, yes: bool, wait: bool, timeout_s: float) -> None:
    """Start instance INDEX of SERVICE afresh, wherever it fits, and destroy its volumes.

    It gives up the instance's task, even one that is unreachable and may still be running.
    """
    known = api.get("/v1/volumes", Volumes)
    doomed = [v for v in known if (v.service, v.index) == (service, index) and v.state != "orphan"]
    command = Replace(service, index, _ids(doomed))
    _with_consent(api, "/v1/replace", command, _loss(doomed), yes or not doomed)
    say(f"Replacing {service}-{index}.")
    if wait:
        await_services(api, [service], timeout_s)


@click.command()
@click.option(
    "--force",
    is_flag=True,
    help="Do not wait for agents that are down. Their volumes stay on their disks.",
)
@yes_option
@timeout_option
@with_api
def uninstall(api: Api, force: bool, yes: bool, timeout_s: float) -> None:
    """Stop every service, destroy every volume, and end the framework. The scheduler exits."""
    doomed, view = _surveyed(api), api.status(tasks=False)
    ending = (
        f"This ends the framework {view.name} and its {counted(len(view.services), 'service')}."
    )
    command = Uninstall(_ids(doomed), force)
    _with_consent(api, "/v1/uninstall", command, [ending, *_loss(doomed)], yes)
    shown = ""
    try:
        for now in watching(api, timeout_s):
            if (line := _remaining(now)) != shown:
                say(shown := line)
    except Refused as ended:
        if ended.cause != Cause.UNINSTALLED:
            raise
        say(f"{view.name} is uninstalled.")
    else:
        advice = "" if force else "; if an agent is gone for good, repeat it with --force"
        raise Failed(Exit.TIMED_OUT, f"still uninstalling after {timeout_s:g} s{advice}")


def _remaining(view: StatusView) -> str:
    if not (view.services or view.pending_orders):
        return "Tearing the framework down."
    services, releases = len(view.services), view.pending_orders
    return f"Waiting for {counted(services, 'service')} to stop and {counted(releases, 'release')}."


def _with_consent(api: Api, path: str, command: Command, notice: Sequence[str], yes: bool) -> None:
    """The command names the volumes that were listed, so it can destroy no other."""
    api.change(path, command, dry_run=True)
    say(*notice)
    if not yes:
        click.confirm("Go on? (--yes skips this question)", abort=True)
    api.change(path, command)


def _surveyed(api: Api) -> Volumes:
    try:
        return api.post("/v1/volumes/survey", Volumes, Nothing())
    except Failed as failure:
        known = api.get("/v1/volumes", Volumes)
        warn(f"orphans may be missing from this list: {failure.message}")
        return known


def _loss(doomed: Sequence[VolumeView]) -> list[str]:
    heading = f"This destroys {counted(len(doomed), 'volume')}, and the data cannot be recovered:"
    return [heading, *(f"  {line}" for line in _table(doomed))] if doomed else []


def _ids(doomed: Iterable[VolumeView]) -> tuple[str, ...]:
    return tuple(volume.id for volume in doomed)


def _table(found: Iterable[VolumeView]) -> list[str]:
    rows = ((v.service, v.index, v.path, v.size_mb, v.state, v.host, v.id) for v in found)
    return table(("SERVICE", "INDEX", "PATH", "MB", "STATE", "HOST", "ID"), rows)
