"""`stanchion verify`."""

import os
import sys
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import TypeVar

import click

from stanchion_contracts.proof import workers
from stanchion_contracts.proof.bounds import Bounds
from stanchion_contracts.proof.scenes import DEEP, QUICK, SCENES
from stanchion_contracts.proof.search import Scene, search
from stanchion_contracts.proof.simulator import Run, simulate

T = TypeVar("T")

LOG_PROGRESS_EVERY_S = 10.0

_SCENES = {scene.name: scene for scene in SCENES}
_POSITIVE = click.IntRange(min=1)


@click.command()
@click.option("--deep", is_flag=True, help="Search within wider bounds, which takes minutes.")
@click.option(
    "--bounds",
    type=Bounds.parse,
    multiple=True,
    metavar="FAULTS/ORDERS/SWAPS",
    help="Search within these, such as 2/1/0 or 1/0/any.",
)
@click.option(
    "--scene",
    "names",
    type=click.Choice(list(_SCENES)),
    multiple=True,
    metavar="NAME",
    help=f"Search only this: {', '.join(_SCENES)}.",
)
@click.option("--simulate", "runs", type=_POSITIVE, metavar="RUNS", help="Simulate seeded runs.")
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    metavar="SEED",
    help="The first seed to simulate. Alone, it replays that run and shows every move.",
)
@click.option(
    "--jobs", type=_POSITIVE, metavar="N", help="Processes to use; by default one a core."
)
def verify(
    deep: bool,
    bounds: tuple[Bounds, ...],
    names: tuple[str, ...],
    runs: int | None,
    seed: int | None,
    jobs: int | None,
) -> None:
    """Check the scheduler's promises against a model of Mesos, and exit with 1 on a violation.

    Each scene is a small cluster, in which every path within the bounds is searched. A path may
    have so many faults, so many operator's orders, and so many swaps: ordinary moves that go
    before their turn.
    """
    simulating = runs is not None or seed is not None
    if simulating and (deep or bounds or names):
        raise click.UsageError("--deep, --bounds and --scene are not for simulations")
    if deep and bounds:
        raise click.UsageError("give either --deep or --bounds")
    processes = jobs or min(os.cpu_count() or 1, len(SCENES))
    if simulating:
        seeds = range(seed or 0, (seed or 0) + (runs or 1))
        sound = _simulate(seeds, processes, trace=runs is None)
    else:
        scenes = [scene for scene in SCENES if scene.name in (names or _SCENES)]
        sound = _search(scenes, bounds or (DEEP if deep else QUICK), processes, deeper=deep)
    sys.exit(0 if sound else 1)


def _search(
    scenes: list[Scene], bounds: tuple[Bounds, ...], processes: int, *, deeper: bool
) -> bool:
    began, states, transitions, failure = time.monotonic(), 0, 0, None
    plan = {scene: scene.deeper if deeper else () for scene in scenes}
    jobs = [partial(search, s, *bounds, *plan[s], progress=workers.advance) for s in scenes]
    with closing(_watched(jobs, processes, "states")) as reports:
        for scene, report in zip(scenes, reports, strict=True):
            states, transitions = states + report.states, transitions + report.transitions
            counts = f"{report.states:>10,} states {report.transitions:>10,} transitions"
            further = "".join(f", also {each}" for each in plan[scene])
            click.echo(f"{scene.name:<16}{counts}{further}")
            if failure := report.failure:
                click.echo(f"\nThe shortest way to a violation in {scene.name}:\n{failure}\n")
                break
    click.echo(
        f"{states:,} states, {transitions:,} transitions, {time.monotonic() - began:.0f} s; "
        f"faults/orders/swaps up to {', '.join(map(str, bounds))}: "
        + ("NOT complete, stopped at a violation" if failure else "complete, no violation")
    )
    return failure is None


def _simulate(seeds: range, processes: int, *, trace: bool) -> bool:
    began, runs = time.monotonic(), list[Run]()
    jobs = [partial(_run, seed, trace) for seed in seeds]
    with closing(_watched(jobs, processes, "events")) as results:
        for run in results:
            runs.append(run)
            if run.trace:
                click.echo(run.trace)
            if run.trace and run.trace.violation:
                click.echo(f"To replay it: stanchion verify --seed {run.seed}")
                break
    violated = bool(run.trace and run.trace.violation)
    click.echo(
        f"{sum(r.events for r in runs):,} events, {sum(r.faults for r in runs):,} faults, "
        f"{time.monotonic() - began:.0f} s; seeds {seeds[0]} to {run.seed}, "
        f"up to {max(r.agents for r in runs)} agents: "
        + ("stopped at a violation" if violated else "no violation")
    )
    return not violated


def _run(seed: int, trace: bool) -> Run:
    run = simulate(seed, trace=trace)
    workers.advance(run.events)
    return run


def _watched(
    jobs: Sequence[Callable[[], T]], processes: int, unit: str
) -> Generator[T, None, None]:
    """Progress is one line that is redrawn on a terminal, and an occasional line in a log."""
    began = logged = time.monotonic()
    terminal = sys.stderr.isatty()

    def show(done: int) -> None:
        nonlocal logged
        now = time.monotonic()
        line = f"... {done:,} {unit} after {now - began:.0f} s"
        if terminal:
            click.echo(f"\r{line}", nl=False, err=True)
        elif now - logged >= LOG_PROGRESS_EVERY_S:
            logged = now
            click.echo(line, err=True)

    with closing(workers.in_parallel(jobs, min(processes, len(jobs)), show)) as results:
        for result in results:
            if terminal:
                click.echo("\r\x1b[K", nl=False, err=True)
            yield result
