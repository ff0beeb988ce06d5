"""`plan`: the placer, on offers from a file or on a live cluster's free resources."""

import time
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

import click
from msgspec.structs import replace

from stanchion.offers.placer import Demand, Plan, place
from stanchion.values.offers import Offer, pool_offers
from stanchion.values.words import counted
from stanchion_adapters.cli.failures import Exit, Failed
from stanchion_adapters.cli.files import loaded
from stanchion_adapters.cli.output import json_option, say, say_json, table
from stanchion_adapters.files.load import load_services
from stanchion_adapters.mesos.codec import CodecError, decode_offers

OFFERS_BYTES_MAX = 256 * 2**20
ROWS_SHOWN_MAX = 200
NOTHING_OFFERED = "nothing is on offer"


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path())
@click.option("--offers", "offers_path", type=click.Path(), help="Mesos v1 offers, as JSON.")
@click.option("--master", metavar="URL", help="Use what is free on this cluster just now.")
@click.option("--role", help="Use only what this role may.  [default with --master: stanchion]")
@json_option
def plan(
    files: Sequence[str],
    offers_path: str | None,
    master: str | None,
    role: str | None,
    as_json: bool,
) -> None:
    """Place the services in FILES as if they were new, and say why any do not fit.

    It changes nothing, and exits with 0 even if some do not fit.
    """
    services = loaded(load_services(files))
    if offers_path is not None and master is None:
        offers = _usable(_read(offers_path), role) if role else _read(offers_path)
    elif master is not None and offers_path is None:
        offers = _free(master, role)
    else:
        raise click.UsageError("give either --offers or --master")
    began = time.perf_counter()
    demands = [Demand(service, service.instances) for service in services]
    result = place(demands, pool_offers(offers), now=time.time())
    seconds = time.perf_counter() - began
    if as_json:
        say_json(_document(result, seconds))
    else:
        say(*_lines(result))


def _read(path: str) -> tuple[Offer, ...]:
    try:
        with click.open_file(path, "rb") as file:
            data = file.read(OFFERS_BYTES_MAX + 1)
        if len(data) > OFFERS_BYTES_MAX:
            raise Failed(Exit.INVALID, f"{path}: is over the limit of {OFFERS_BYTES_MAX >> 20} MiB")
        return decode_offers(data.removeprefix(BOM_UTF8))
    except OSError as error:
        raise Failed(Exit.INVALID, f"{path}: cannot be read: {error.strerror}") from None
    except CodecError as error:
        raise Failed(Exit.INVALID, f"{path}: {error}") from None


def _free(master: str, role: str | None) -> tuple[Offer, ...]:
    from stanchion_adapters.cli.wiring import NAME, connect, surveyed

    with closing(connect(master)) as mesos:
        agents = surveyed(mesos).agents
    offers = (Offer(a.site.agent, a.site, a.free, maintenance=a.maintenance) for a in agents)
    return _usable(offers, role or NAME)


def _usable(offers: Iterable[Offer], role: str) -> tuple[Offer, ...]:
    """As Mesos would offer them: what is unreserved, or reserved for the role or an ancestor."""

    def allowed(owner: str) -> bool:
        return owner == "*" or f"{role}/".startswith(f"{owner}/")

    return tuple(
        replace(offer, role=role, resources=tuple(r for r in offer.resources if allowed(r.role)))
        for offer in offers
        if offer.role in ("*", role)
    )


def _document(result: Plan, seconds: float) -> dict[str, object]:
    placed = [
        {
            "service": each.service,
            "instance": each.instance,
            "agent": each.pool.site.agent,
            "ports": each.slices.ports,
        }
        for each in result.placed
    ]
    unplaced = [
        {
            "service": each.service,
            "count": each.count,
            "reasons": [str(tally) for tally in each.reasons] or [NOTHING_OFFERED],
        }
        for each in result.unplaced
    ]
    return {"placed": placed, "unplaced": unplaced, "seconds": seconds}


def _lines(result: Plan) -> Iterator[str]:
    if result.placed:
        rows = (
            (
                p.service,
                p.instance,
                p.pool.site.hostname,
                ",".join(map(str, p.slices.ports)) or None,
            )
            for p in result.placed[:ROWS_SHOWN_MAX]
        )
        yield from table(("SERVICE", "INDEX", "HOST", "PORTS"), rows)
        if more := result.placed[ROWS_SHOWN_MAX:]:
            yield f"and {len(more)} more; --json has them all"
        yield ""
    for left in result.unplaced:
        yield f"{left.service}: no room for {counted(left.count, 'instance')}"
        yield from (f"  {reason}" for reason in left.reasons or [NOTHING_OFFERED])
        if left.nearest:
            yield f"  nearest miss, {left.nearest}"
        yield ""
    wanted = len(result.placed) + sum(left.count for left in result.unplaced)
    agents = counted(len({each.pool.site.agent for each in result.placed}), "agent")
    yield f"Placed {len(result.placed)} of {counted(wanted, 'instance')}, on {agents}."
