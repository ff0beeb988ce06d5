"""The placer, which `plan`, `run` and library users share."""

from collections.abc import Iterable, Sequence

from returns.result import Failure, Result, Success

from stanchion.offers.census import Census
from stanchion.offers.jobs import Candidate, Job, Rule
from stanchion.offers.peers import NO_PEERS, Peers
from stanchion.offers.plans import Demand, Miss, Placed, Plan, Tally, Unplaced
from stanchion.offers.reasons import Reason
from stanchion.offers.slices import Slices
from stanchion.values.offers import Offer, Pool
from stanchion.values.services import Service

__all__ = ["Demand", "Placed", "Plan", "Unplaced", "evaluate", "place"]


def evaluate(
    offer: Offer | Pool,
    service: Service,
    peers: Peers = NO_PEERS,
    *,
    now: float = 0.0,
    rules: Sequence[Rule] = (),
) -> Result[Slices, tuple[Reason, ...]]:
    """What one task of the service would take from the offer, or every reason why it cannot."""
    census = Census(peers)
    job, agent = Job(service, census, rules), Candidate(offer, census, now)
    reasons = job.refusals(agent)
    return Failure(tuple(reasons)) if reasons else Success(agent.stock.take(job.order))


def place(
    demands: Iterable[Demand],
    pools: Sequence[Pool],
    peers: Peers = NO_PEERS,
    *,
    now: float = 0.0,
    explain: bool = True,
    rules: Sequence[Rule] = (),
) -> Plan:
    """Serves the demands in the order given."""
    census = Census(peers)
    agents = [Candidate(pool, census, now) for pool in pools]
    placed, unplaced = [], []
    for demand in demands:
        job, name = Job(demand.service, census, rules), demand.service.name
        for instance in range(demand.count):
            fitting = [n for n, agent in enumerate(agents) if job.fits(agent)]
            if not fitting:
                unplaced.append(_left_over(job, demand.count - instance, agents if explain else []))
                break
            best = min(fitting, key=lambda n: agents[n].peers(name))
            placed.append(Placed(name, instance, pools[best], agents[best].stock.take(job.order)))
            census.add(name, agents[best].site)
    return Plan(tuple(placed), tuple(unplaced))


def _left_over(job: Job, count: int, agents: list[Candidate]) -> Unplaced:
    misses = [Miss(agent.site, tuple(job.refusals(agent))) for agent in agents]
    kinds: dict[str, list[Reason]] = {}
    for miss in misses:
        for reason in miss.reasons:
            kinds.setdefault(reason.kind, []).append(reason)
    tallies = tuple(Tally(len(reasons), reasons[0]) for reasons in kinds.values())
    nearest = min(misses, key=lambda miss: len(miss.reasons), default=None)
    return Unplaced(job.service.name, count, tallies, nearest)
