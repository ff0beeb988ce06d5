"""An agent and a demand while a plan is being made, and whether the one can take the other."""

from collections.abc import Callable, Sequence

from stanchion.offers.census import Census
from stanchion.offers.constraints import conditions_on
from stanchion.offers.peers import HOSTNAME, value_at
from stanchion.offers.reasons import KeptForGpus, Maintenance, Reason, Remote, Vetoed
from stanchion.offers.slices import Order, Stock
from stanchion.values.offers import Offer, Pool
from stanchion.values.services import Service


class Candidate:
    """An agent's pool as the plan so far has left it. Custom rules and scores are given one."""

    __slots__ = ("_census", "maintenance", "site", "stock")

    def __init__(self, pool: Pool | Offer, census: Census, now: float) -> None:
        self.site = pool.site
        self.stock = Stock([r for r in pool.resources if not r.reservations or r.up_for_grabs])
        window = pool.maintenance
        self.maintenance = Maintenance(window, now) if window and window.looms(now) else None
        self._census = census

    def free(self, resource: str) -> float:
        """What is left of a scalar, in everyday units."""
        return self.stock.free.get(resource, 0) / (1 if resource == "ports" else 1000)

    def peers(self, service: str, field: str = HOSTNAME) -> int:
        """How many instances of a service share this agent's value of a field."""
        field = HOSTNAME if field == "hostname" else field
        value = value_at(self.site, field)
        return 0 if value is None else self._census.headcount(service, field).size(value)


Rule = Callable[[Service, Candidate], bool]
"""A constraint of the caller's own. A refusal goes by the function's name."""

Score = Callable[[Service, Candidate], float]
"""Takes the place of the service's strategy: the highest wins."""


class Job:
    """A service, made ready to be tried on many agents."""

    __slots__ = ("conditions", "order", "rules", "service")

    def __init__(self, service: Service, census: Census, rules: Sequence[Rule]) -> None:
        self.service = service
        self.order = Order(service.needs)
        self.conditions = conditions_on(service.name, service.constraints, census)
        self.rules = rules

    @property
    def needs_gpus(self) -> bool:
        return any(name == "gpus" for name, _ in self.order.totals)

    @property
    def leaves_region(self) -> bool:
        return any(each.field in ("@region", "@zone") for each in self.service.constraints)

    def objections(self, agent: Candidate) -> list[Reason]:
        """Every reason against the agent, other than its resources."""
        site = agent.site
        reasons: list[Reason] = []
        if agent.maintenance:
            reasons.append(agent.maintenance)
        if site.has_gpus and not self.needs_gpus:
            reasons.append(KeptForGpus())
        if site.remote and not self.leaves_region:
            reasons.append(Remote(site.region))
        for condition in self.conditions:
            value = value_at(site, condition.field)
            if not condition.allows(value):
                reasons.append(condition.reason(value))
        for rule in self.rules:
            if not rule(self.service, agent):
                reasons.append(Vetoed(getattr(rule, "__name__", type(rule).__name__)))
        return reasons

    def refusals(self, agent: Candidate) -> list[Reason]:
        if agent.stock.covers(self.order):
            return self.objections(agent)
        return agent.stock.shortfalls(self.order) + self.objections(agent)

    def fits(self, agent: Candidate) -> bool:
        return agent.stock.covers(self.order) and not self.objections(agent)
