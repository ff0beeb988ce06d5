"""An agent and a demand while a plan is being made, and whether the one can take the other."""

from collections.abc import Callable, Sequence

from stanchion.offers.census import Census
from stanchion.offers.constraints import Counts, conditions_on
from stanchion.offers.peers import field_of, value_at
from stanchion.offers.reasons import KeptForGpus, Maintenance, Reason, Remote, Vetoed
from stanchion.offers.slices import PORTS, Request, Stock
from stanchion.values.needs import Operator
from stanchion.values.offers import Offer, Pool
from stanchion.values.services import Service


class Candidate:
    """An agent's pool as the plan so far has left it. Custom rules and scores are given one."""

    __slots__ = ("_census", "bars", "site", "stock")

    def __init__(self, pool: Pool | Offer, census: Census, now: float) -> None:
        self.site = site = pool.site
        self.stock = Stock([r for r in pool.resources if not r.reservations or r.up_for_grabs])
        self.bars: tuple[Reason, ...] = ()
        """What keeps ordinary services off the agent."""
        if pool.maintenance and pool.maintenance.looms(now):
            self.bars += (Maintenance(pool.maintenance, now),)
        if site.has_gpus:
            self.bars += (KeptForGpus(),)
        if site.remote:
            self.bars += (Remote(site.region),)
        self._census = census

    def free(self, resource: str) -> float:
        """What is left of a scalar, in everyday units, or the number of free ports."""
        return self.stock.free.get(resource, 0) / (1 if resource == PORTS else 1000)

    def value(self, field: str) -> str | None:
        """The agent's value of a field, named as in a constraint."""
        return value_at(self.site, field_of(field))

    def peers(self, service: str, field: str = "hostname") -> int:
        """How many instances of a service share this agent's value of a field."""
        value = self.value(field)
        return 0 if value is None else self._census.headcount(service, field_of(field)).size(value)


Rule = Callable[[Service, Candidate], bool]
"""A constraint of the caller's own. A refusal goes by the function's name."""

Score = Callable[[Service, Candidate], float]
"""Takes the place of the service's strategy: the highest wins."""


class Job:
    """A service, made ready to be tried on many agents."""

    __slots__ = ("conditions", "request", "rules", "service")

    def __init__(self, service: Service, census: Census, rules: Sequence[Rule]) -> None:
        self.service = service
        self.request = Request(service.needs)
        self.conditions = conditions_on(service, census)
        self.rules = rules

    def counting(self, *operators: Operator) -> list[Counts]:
        return [
            condition
            for condition in self.conditions
            if isinstance(condition, Counts) and condition.constraint.operator in operators
        ]

    def barred_by(self, bar: Reason) -> bool:
        match bar:
            case KeptForGpus():
                return all(name != "gpus" for name, _ in self.service.needs.scalars)
            case Remote():
                return all(c.field not in ("@region", "@zone") for c in self.service.constraints)
        return True

    def vetoes(self, agent: Candidate) -> list[Reason]:
        refusing = (rule for rule in self.rules if not rule(self.service, agent))
        return [Vetoed(getattr(rule, "__name__", type(rule).__name__)) for rule in refusing]

    def objections(self, agent: Candidate) -> list[Reason]:
        """Every reason against the agent, other than its resources."""
        reasons = list(filter(self.barred_by, agent.bars)) if agent.bars else []
        for condition in self.conditions:
            value = value_at(agent.site, condition.field)
            if not condition.allows(value):
                reasons.append(condition.reason(value))
        return reasons + self.vetoes(agent) if self.rules else reasons

    def refusals(self, agent: Candidate) -> list[Reason]:
        return agent.stock.shortfalls(self.request) + self.objections(agent)

    def fits(self, agent: Candidate) -> bool:
        return agent.stock.covers(self.request) and not self.objections(agent)
