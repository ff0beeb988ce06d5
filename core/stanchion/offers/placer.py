"""The placer, which `plan`, `run` and library users share.

It is a pure function. The working objects behind it change as the plan grows, but each lives
for one call only.
"""

from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush

from returns.result import Failure, Result, Success

from stanchion.offers.census import Census
from stanchion.offers.explanation import Explainer
from stanchion.offers.fleet import Fleet
from stanchion.offers.jobs import Candidate, Job, Rule, Score
from stanchion.offers.peers import NO_PEERS, Peers
from stanchion.offers.plans import Demand, Miss, Placed, Plan, Tally, Unplaced
from stanchion.offers.reasons import Reason
from stanchion.offers.search import Search, by_score
from stanchion.offers.slices import Slices
from stanchion.values.needs import Operator
from stanchion.values.offers import Offer, Pool
from stanchion.values.services import Service

__all__ = [
    "Candidate",
    "Demand",
    "Miss",
    "Placed",
    "Plan",
    "Rule",
    "Score",
    "Tally",
    "Unplaced",
    "evaluate",
    "place",
]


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
    if job.fits(agent):
        return Success(agent.stock.take(job.request))
    return Failure(tuple(job.refusals(agent)))


def place(
    demands: Iterable[Demand],
    pools: Sequence[Pool],
    peers: Peers = NO_PEERS,
    *,
    now: float = 0.0,
    explain: bool = True,
    rules: Sequence[Rule] = (),
    score: Score | None = None,
) -> Plan:
    """Serves the demands in the order given, until nothing that is left over fits anywhere."""
    demands = list(demands)
    for demand in demands:
        if demand.service.constraints:
            peers = peers.heed(demand.service)
    planner = _Planner(demands, pools, Census(peers), now, rules, score)
    # A caller's rule may relent after any placement, so with one the leftovers go round again.
    while planner.serve_all() and rules:
        pass
    return Plan(tuple(planner.placed), planner.leftovers(explain))


class _Planner:
    def __init__(
        self,
        demands: list[Demand],
        pools: Sequence[Pool],
        census: Census,
        now: float,
        rules: Sequence[Rule],
        score: Score | None,
    ) -> None:
        self.placed: list[Placed] = []
        self._demands = demands
        self._wanted = [max(demand.count, 0) for demand in demands]
        self._pools = pools
        self._agents = [Candidate(pool, census, now) for pool in pools]
        self._census = census
        self._rules = rules
        self._score = score
        self._fleet = Fleet(self._agents) if len(pools) > 1 else None
        self._search = Search(self._fleet, census) if self._fleet else None

    def serve_all(self) -> bool:
        """Whether it placed anything."""
        before = len(self.placed)
        queue = list(range(len(self._demands)))
        waiting: dict[str, set[int]] = {}
        while queue:
            number = heappop(queue)
            wanted = self._wanted[number]
            if not wanted:
                continue
            job = self._job(number)
            self._serve(job, number)
            if waiting and self._wanted[number] < wanted:
                for earlier in waiting.pop(job.service.name, ()):
                    heappush(queue, earlier)
            if self._wanted[number] and job.conditions:
                # These are the constraints that a later demand's instances can satisfy.
                for condition in job.counting(Operator.WITH, Operator.GROUP_BY, Operator.CLUSTER):
                    waiting.setdefault(condition.service, set()).add(number)
        return len(self.placed) > before

    def leftovers(self, explain: bool) -> tuple[Unplaced, ...]:
        left = [(number, wanted) for number, wanted in enumerate(self._wanted) if wanted]
        if not (left and explain and self._agents):
            return tuple([Unplaced(self._demands[n].service.name, wanted) for n, wanted in left])
        explainer = Explainer(self._fleet or Fleet(self._agents))
        return tuple(explainer.explain(self._job(number), wanted) for number, wanted in left)

    def _job(self, number: int) -> Job:
        return Job(self._demands[number].service, self._census, self._rules)

    def _serve(self, job: Job, number: int) -> None:
        name, count = job.service.name, self._demands[number].count
        instance = count - self._wanted[number]
        for position in self._choose(job, self._wanted[number]):
            agent = self._agents[position]
            slices = agent.stock.take(job.request)
            self.placed.append(Placed(name, instance, self._pools[position], slices))
            self._census.add(name, agent.site)
            instance += 1
        self._wanted[number] = count - instance

    def _choose(self, job: Job, wanted: int) -> Iterator[int]:
        if self._search and not self._score:
            return self._search.choose(job, wanted)
        return by_score(job, wanted, self._agents, self._score or (lambda service, agent: 0))
