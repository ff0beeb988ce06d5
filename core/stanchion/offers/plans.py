"""What the placer is asked, and what it answers."""

from stanchion.offers.reasons import Reason
from stanchion.offers.slices import Slices
from stanchion.values.base import Value
from stanchion.values.offers import Pool, Site
from stanchion.values.services import Service


class Demand(Value):
    service: Service
    count: int


class Placed(Value):
    service: str
    instance: int
    """Counts from 0 within its demand."""
    pool: Pool
    slices: Slices


class Tally(Value):
    """How many agents refuse for one kind of reason."""

    agents: int
    example: Reason
    """From the agent that came closest, where the reason is an amount."""

    @property
    def kind(self) -> str:
        return self.example.kind

    def __str__(self) -> str:
        return (
            f"1 agent: {self.example}"
            if self.agents == 1
            else f"{self.agents} agents, such as: {self.example}"
        )


class Miss(Value):
    site: Site
    reasons: tuple[Reason, ...]

    def __str__(self) -> str:
        return f"{self.site.hostname}: " + "; ".join(map(str, self.reasons))


class Unplaced(Value):
    """The part of a demand that is left over. Its reasons describe what the whole plan leaves."""

    service: str
    count: int
    reasons: tuple[Tally, ...] = ()
    """The commonest first. Empty if nothing was on offer."""
    nearest: Miss | None = None


class Plan(Value):
    placed: tuple[Placed, ...]
    unplaced: tuple[Unplaced, ...]
