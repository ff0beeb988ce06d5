"""`status` and `explain`."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import click

from stanchion.scheduler.explanations import Finding
from stanchion.scheduler.views import ServiceView, StatusView
from stanchion.values.ranges import coalesce
from stanchion.values.words import counted
from stanchion_adapters.cli.client import Api, service_name, with_api
from stanchion_adapters.cli.failures import Exit, Refused
from stanchion_adapters.cli.output import json_option, say, say_json, table, warn

WATCH_EVERY_S = 1.0
TASKS_SHOWN_MAX = 50
"""Of more tasks than this, none is listed unless it is asked for."""
SPANS_SHOWN_MAX = 8
FINDINGS_SHOWN_MAX = 12


@click.command()
@click.argument("service", type=service_name, required=False)
@click.option("--tasks", "all_tasks", is_flag=True, help="List the tasks, however many.")
@click.option("--watch", is_flag=True, help="Show it again whenever it changes, until Ctrl-C.")
@json_option
@with_api
def status(api: Api, service: str | None, all_tasks: bool, watch: bool, as_json: bool) -> None:
    """Show every service, or SERVICE alone, with its tasks."""
    all_tasks = all_tasks or as_json or service is not None

    def look() -> StatusView:
        view = api.status(service, tasks=all_tasks)
        few = sum(max(each.wanted, each.ready) for each in view.services) <= TASKS_SHOWN_MAX
        return api.status(service) if few and not all_tasks else view

    def show(view: StatusView) -> None:
        if as_json:
            say_json(view)
        else:
            say(*_status_lines(view))

    show(view := look())
    shown: StatusView | str = view
    with suppress(KeyboardInterrupt):
        while watch:
            time.sleep(WATCH_EVERY_S)
            try:
                if (view := look()) != shown:
                    if not as_json:
                        click.clear()
                    show(shown := view)
            except Refused as failure:
                if failure.exit_code != Exit.UNAVAILABLE:
                    raise
                if failure.message != shown:
                    warn(shown := failure.message)


def _status_lines(view: StatusView) -> Iterator[str]:
    known_as = f" as {view.framework_id}" if view.framework_id else ""
    yield f"{view.name} (role {view.role}): {view.link}{known_as}"
    yield ""
    if not view.services:
        yield "There are no services. Add some with `stanchion apply FILE`."
    else:
        rows = (
            (
                s.name,
                f"{s.ready}/{s.wanted if s.version else '-'}",
                service_word(s),
                s.version,
                s.lag,
            )
            for s in view.services
        )
        yield from table(("SERVICE", "READY", "STATE", "VERSION", "LAG"), rows)
    if any(service.tasks for service in view.services):
        yield ""
        yield from _task_lines(view.services)
    if remarks := list(_remarks(view)):
        yield ""
        yield from remarks


def _task_lines(services: Sequence[ServiceView]) -> list[str]:
    now = time.time()
    rows = (
        (
            s.name,
            t.index,
            t.state,
            t.host,
            ",".join(map(str, t.ports)) or None,
            t.version,
            _age(now - t.since),
        )
        for s in services
        for t in s.tasks
    )
    return table(("SERVICE", "INDEX", "STATE", "HOST", "PORTS", "VERSION", "AGE"), rows)


def _remarks(view: StatusView) -> Iterator[str]:
    if any(service.ready and not service.tasks for service in view.services):
        yield "For the tasks, name a service or add --tasks."
    if not all(service.settled for service in view.services):
        yield "`stanchion explain SERVICE` says what a service is waiting for."
    if view.unowned_tasks:
        yield f"Left running, of services with no record: {', '.join(view.unowned_tasks)}"
    if view.orphan_volumes:
        yield f"No record claims {counted(view.orphan_volumes, 'volume')}: see `stanchion volumes`."
    if view.pending_orders:
        yield f"Waiting for Mesos to complete {counted(view.pending_orders, 'release')}."


def service_word(service: ServiceView) -> str:
    if service.version is None:
        return "undefined"
    if service.removed:
        return "removed" if service.settled else "removing"
    if service.settled:
        return "running" if service.wanted else "idle"
    if service.outdated:
        return "updating"
    return "waiting" if service.ready < service.wanted else "settling"


def _age(seconds: float) -> str:
    for unit, length_s in ("d", 86400), ("h", 3600), ("m", 60):
        if seconds >= 2 * length_s:
            return f"{seconds // length_s:.0f}{unit}"
    return f"{max(seconds, 0):.0f}s"


@click.command()
@click.argument("service", type=service_name)
@json_option
@with_api
def explain(api: Api, service: str, as_json: bool) -> None:
    """Say why SERVICE's instances are not running, and what to do about it."""
    if as_json:
        say_json(_findings(api, service))
    else:
        say(progress_line(api.status(service, tasks=False).services[0]), *explanation(api, service))


def progress_line(service: ServiceView) -> str:
    outdated = f", {service.outdated} outdated" if service.outdated else ""
    counts = f", {service.ready} of {service.wanted} ready{outdated}" if service.wanted else ""
    return f"{service.name}: {service_word(service)}{counts}"


def explanation(api: Api, service: str) -> Iterator[str]:
    findings = _findings(api, service)
    for finding in findings[:FINDINGS_SHOWN_MAX]:
        yield f"  {_instances(finding.indexes)}{finding.text}"
        yield from (f"    {detail}" for detail in finding.details)
        if finding.advice:
            yield f"    -> {finding.advice}"
    if more := findings[FINDINGS_SHOWN_MAX:]:
        yield f"  and {len(more)} more; `explain --json` has them all"


def _findings(api: Api, service: str) -> tuple[Finding, ...]:
    return api.get("/v1/explain", tuple[Finding, ...], {"service": service})


def _instances(indexes: Sequence[int]) -> str:
    if not indexes:
        return ""
    spans = [f"{a}" if a == b else f"{a}-{b}" for a, b in coalesce((i, i) for i in indexes)]
    if len(spans) > SPANS_SHOWN_MAX:
        return f"{len(indexes)} instances: "
    return f"instance{'s' if len(indexes) > 1 else ''} {', '.join(spans)}: "
