"""Making offers, taking them back, and the filters that hold them off."""

from collections.abc import Callable, Container, Iterable
from itertools import count

from immutables import Map

from stanchion.values.calls import AnswerInverseOffers, Decline
from stanchion.values.offers import Offer, Window
from stanchion.values.reports import InverseOffer, InverseOffers, Offers, Rescinded
from stanchion.values.resources import Resources, total
from stanchion_contracts.master.amounts import minus, plus, remembered, without
from stanchion_contracts.master.messages import FrameworkInfo, InverseRescinded
from stanchion_contracts.master.state import ACTIVE, Agent, Filter, Framework, Lease
from stanchion_contracts.master.steps import Draft, Filtered, transition
from stanchion_contracts.master.validation import is_below

_SMALLEST_OFFERS = ((("cpus", 10),), (("mem", 32_000),))
_REFUSE_S_DEFAULT = 5.0
_REFUSE_S_MAX = 365 * 24 * 3600.0


@transition
def allocate(
    draft: Draft,
    agent_id: str,
    framework_id: str | None = None,
    in_use: Container[str] | None = None,
) -> None:
    """Offer what is idle on an agent: to one framework, or to all, fewest tasks first.

    An offer ID is normally never used again. A search can instead name the IDs that are still
    `in_use` outside the master, by a scheduler or a message under way. The lowest other ID is
    then taken, so that equivalent histories meet and a stale ID is refused all the same.
    """
    agent = draft.agents.get(agent_id)
    if agent is None or not agent.registered:
        return
    for framework in sorted(draft.frameworks.values(), key=lambda f: (len(f.tasks), f.id)):
        if framework.stream is None or framework_id not in (None, framework.id):
            continue
        for role in framework.info.roles:
            if resources := _offerable(draft.agents[agent_id], framework, role):
                offer_id = _lease(draft, agent_id, framework.id, role, resources, in_use)
                offer = Offer(offer_id, agent.site, resources, role, agent.maintenance)
                draft.send(framework.id, Offers((offer,)))
        if agent.maintenance and _owes_answer(draft.agents[agent_id], framework.id):
            offer_id = _lease(draft, agent_id, framework.id, None, (), in_use)
            inverse = InverseOffer(offer_id, agent_id, agent.maintenance)
            draft.send(framework.id, InverseOffers((inverse,)))


@transition
def expire_filters(draft: Draft, agent_id: str, only: Filter | None = None) -> None:
    """An agent's filters run out: all of them, or just one."""
    if agent_id in draft.agents:
        drop_filters(draft, agent_id, lambda each: only in (None, each))


@transition
def rescind_offer(draft: Draft, offer_id: str) -> None:
    if found := find_lease(draft, offer_id):
        withdraw(draft, found[0], lambda lease: lease.id == offer_id, rescind=True)


@transition
def schedule_maintenance(draft: Draft, agent_id: str, window: Window | None) -> None:
    """An operator plans an agent's maintenance, or with None calls it off."""
    agent = draft.agents.get(agent_id)
    if agent and agent.maintenance != window:
        withdraw(draft, agent_id, lambda _: True, rescind=True)
        drop_filters(draft, agent_id, lambda each: each.role is None)
        draft.edit_agent(agent_id, maintenance=window, answers=Map())


def decline(draft: Draft, framework: Framework, call: Decline) -> None:
    for agent_id, lease in take_leases(draft, framework, call.offer_ids, inverse=False):
        refuse(draft, agent_id, lease, lease.resources, call.refuse_s)


def answer_inverse_offers(draft: Draft, framework: Framework, call: AnswerInverseOffers) -> None:
    for agent_id, lease in take_leases(draft, framework, call.offer_ids, inverse=True):
        answers = draft.agents[agent_id].answers.set(framework.id, call.accept)
        draft.edit_agent(agent_id, answers=answers)
        refuse(draft, agent_id, lease, (), call.refuse_s)


def agent_of(offer_id: str) -> str:
    return offer_id.rpartition("-O")[0]


def find_lease(draft: Draft, offer_id: str) -> tuple[str, Lease] | None:
    agent = draft.agents.get(agent_of(offer_id))
    leases = agent.leases if agent else ()
    return next(((agent_of(offer_id), each) for each in leases if each.id == offer_id), None)


def take_leases(
    draft: Draft, framework: Framework, offer_ids: Iterable[str], *, inverse: bool
) -> list[tuple[str, Lease]]:
    """End those of a framework's offers that are live. Their resources become idle."""
    taken = []
    for offer_id in offer_ids:
        if found := find_lease(draft, offer_id):
            agent_id, lease = found
            if lease.framework == framework.id and (lease.role is None) == inverse:
                withdraw(draft, agent_id, lease.__eq__, rescind=False)
                taken.append(found)
    return taken


def withdraw(draft: Draft, agent_id: str, which: Callable[[Lease], bool], *, rescind: bool) -> None:
    agent = draft.agents[agent_id]
    idle, left = agent.idle, []
    for lease in agent.leases:
        if not which(lease):
            left.append(lease)
            continue
        idle = plus(idle, lease.resources)
        if rescind:
            draft.send(lease.framework, (Rescinded if lease.role else InverseRescinded)(lease.id))
    if len(left) < len(agent.leases):
        draft.edit_agent(agent_id, idle=idle, leases=tuple(left))


def refuse(draft: Draft, agent_id: str, lease: Lease, resources: Resources, seconds: float) -> None:
    if seconds == 0 or (lease.role and not resources):
        return
    seconds = min(seconds, _REFUSE_S_MAX) if seconds > 0 else _REFUSE_S_DEFAULT
    added = Filter(lease.framework, lease.role, resources, seconds)
    filters = draft.agents[agent_id].filters
    if added not in filters:
        draft.edit_agent(agent_id, filters=(*filters, added))
    draft.cues.append(Filtered(agent_id, added))


def drop_filters(draft: Draft, agent_id: str, which: Callable[[Filter], bool]) -> None:
    filters = draft.agents[agent_id].filters
    left = tuple(each for each in filters if not which(each))
    if len(left) < len(filters):
        draft.edit_agent(agent_id, filters=left)


def _offerable(agent: Agent, framework: Framework, role: str) -> Resources:
    capabilities = framework.info.capabilities
    if (
        role in framework.suppressed
        or (agent.site.has_gpus and "GPU_RESOURCES" not in capabilities)
        or (agent.site.remote and "REGION_AWARE" not in capabilities)
    ):
        return ()
    resources = _share(agent.idle, framework.info, role)
    for each in agent.filters:
        mine = each.framework == framework.id and each.role == role
        if mine and minus(each.resources, resources) is not None:
            return ()
    return resources


@remembered
def _share(idle: Resources, info: FrameworkInfo, role: str) -> Resources:
    """What a role may have, if that is enough for an offer."""
    refines = "RESERVATION_REFINEMENT" in info.capabilities
    share = tuple(
        each
        for each in idle
        if (each.role in ("*", role) or is_below(role, each.role))
        and (refines or len(each.reservations) < 2)
    )
    minimums = dict(info.minimums).get(role, _SMALLEST_OFFERS)
    enough = (all(total(share, name) >= least for name, least in each) for each in minimums)
    return share if not minimums or any(enough) else ()


def _owes_answer(agent: Agent, framework_id: str) -> bool:
    held: tuple[Lease | Filter, ...] = (*agent.leases, *agent.filters)
    if any(each.framework == framework_id and each.role is None for each in held):
        return False
    return any(lease.framework == framework_id for lease in agent.leases) or any(
        ref.framework == framework_id and task.booked in ACTIVE for ref, task in agent.tasks.items()
    )


def _lease(
    draft: Draft,
    agent_id: str,
    framework_id: str,
    role: str | None,
    resources: Resources,
    in_use: Container[str] | None,
) -> str:
    agent = draft.agents[agent_id]
    live = [lease.id for lease in agent.leases]
    for serial in count(agent.offers_made):
        offer_id = f"{agent_id}-O{serial}"
        if offer_id not in live and offer_id not in (in_use or ()):
            break
    draft.edit_agent(
        agent_id,
        idle=without(agent.idle, resources),
        leases=(*agent.leases, Lease(offer_id, framework_id, role, resources)),
        offers_made=serial + 1 if in_use is None else agent.offers_made,
    )
    return offer_id
