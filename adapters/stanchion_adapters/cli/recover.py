"""`recover`: rebuilding a store, with no scheduler running."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import click
from returns.pipeline import is_successful

from stanchion.ports import Store, StoreError, Term
from stanchion.reconciliation.identity import Identity
from stanchion.scheduler import recovery
from stanchion.scheduler.records import Instance, Record
from stanchion.values.words import counted
from stanchion_adapters.cli.failures import Exit, Failed, Refused
from stanchion_adapters.cli.output import say, table
from stanchion_adapters.cli.wiring import Setup, setup_options, surveyed

ADDRESS = "stanchion recover"
CAMPAIGN_S = 1.0


@click.command()
@setup_options
@click.option("--framework-id", metavar="ID", help="Which framework, if several have tasks.")
@click.option(
    "--keep",
    multiple=True,
    metavar="VOLUME",
    help="The volume that an instance is to have, if it could have several. Repeatable.",
)
@click.option("--dry-run", is_flag=True, help="Show what would be written, and write nothing.")
def recover(framework_id: str | None, keep: Sequence[str], dry_run: bool, **options: Any) -> None:
    """Rebuild a lost store from what Mesos knows, so that nothing restarts.

    It also repairs a damaged framework ID, and clears the mark that an uninstall or a teardown
    leaves. Stop every scheduler first, and give it the cluster, store and identity of `run`.
    """
    setup = Setup(**options)
    framework = setup.framework()
    try:
        with setup.opened_store() as store:
            term = _lead(store, setup.store_name)
            stored = term.read()
            with setup.opened_mesos() as mesos:
                survey = surveyed(mesos)
            result = recovery.recover(
                stored, survey, framework, time.time(), framework_id=framework_id, keep=keep
            )
            if not is_successful(result):
                raise Refused(result.failure().cause, result.failure().message)
            writes = result.unwrap().writes
            if not dry_run:
                term.commit([write.encode() for write in writes])
            term.resign()
    except StoreError as error:
        raise Failed(Exit.UNAVAILABLE, str(error)) from None
    if not writes:
        say(f"{setup.store_name} agrees with Mesos: there is nothing to recover.")
        return
    verb = "Would write" if dry_run else "Wrote"
    say(f"{verb} {counted(len(writes), 'record')} to {setup.store_name}:")
    say(*table(("RECORD", "HOLDS"), ((w.key, "; ".join(_parts(w.record))) for w in writes)))
    if not dry_run and not stored:
        say("Mesos does not keep definitions. Restore them with `run FILE...` or `apply`.")


def _lead(store: Store, name: str) -> Term:
    if term := store.campaign(ADDRESS, CAMPAIGN_S):
        return term
    holder = store.leader() or "another process"
    raise Failed(Exit.REFUSED, f"{holder} leads {name}; stop every scheduler, then recover")


def _parts(record: Record | None) -> Iterator[str]:
    match record:
        case Instance():
            yield from (f"task {task.id} on {task.site.hostname}" for task in record.tasks)
            if claim := record.claim:
                yield from (f"volume {v.id} on {claim.site.hostname}" for v in claim.volumes)
            elif not record.task:
                yield "no task"
        case Identity():
            yield f"name {record.name}; role {record.role}"
        case _:
            yield str(record or "nothing: it is deleted")
