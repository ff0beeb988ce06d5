"""Orders and orphans: what is ours in Mesos and belongs to no instance.

An offer can show that a volume exists, but never that it does not: it may be in use, or on offer to
another framework. So an order is deleted only when a survey of the cluster shows it done.
"""

from immutables import Map
from msgspec.structs import replace

from stanchion.reconciliation.identity import Ending
from stanchion.reconciliation.tasks import Fate, Phase
from stanchion.scheduler import ledger, lifecycle
from stanchion.scheduler.alarms import Purpose
from stanchion.scheduler.effects import Look
from stanchion.scheduler.records import Instance
from stanchion.scheduler.state import Link, Orphan, State
from stanchion.scheduler.turn import Turn, discard, put
from stanchion.values.calls import Operation
from stanchion.values.names import Key, claimant
from stanchion.values.offers import Pool, Site
from stanchion.values.resources import Resources, total
from stanchion.values.survey import Survey
from stanchion.volumes.release import Order, is_fulfilled, ours_by_claim, release

SURVEY_SOON_S = 1.0
SURVEY_AGAIN_S = 60.0
SURVEY_ABSENT_S = 600.0


def place_order(turn: Turn, order: Order) -> None:
    if earlier := turn.state.orders.get(order.claim):
        order = replace(order, volumes=tuple(sorted({*earlier.volumes, *order.volumes})))
    turn.write(order)
    turn.update(orders=turn.state.orders.set(order.claim, order))
    turn.want_fresh_offers()
    survey_within(turn, SURVEY_SOON_S)
    if key := claimant(order.claim):
        orphans = turn.state.orphans.get(key, Map())
        _set_orphans(turn, key, Map({i: o for i, o in orphans.items() if i not in order.volumes}))


def give_up(turn: Turn, instance: Instance, *, destroy: bool) -> None:
    """Part an instance from its task and its claim. The order is stored first."""
    if claim := instance.claim:
        volumes = tuple(volume.id for volume in claim.volumes) if destroy else ()
        place_order(turn, Order(claim.id, claim.site, volumes))
    parted = lifecycle.sentence_all(instance, Fate.ABANDON)
    if instance.fence_s:
        # Its volumes will not be waited for, but a removed framework's task may still be dying.
        parted = replace(parted, fenced_until=turn.now + instance.fence_s)
    ledger.save(
        turn, replace(parted, claim=None, ready_version="", failures=0, retry_at=0.0, fence_s=0.0)
    )


def survey_within(turn: Turn, delay_s: float) -> None:
    at = turn.now + delay_s
    turn.wake((Purpose.SURVEY,), min(at, turn.state.alarms.times.get((Purpose.SURVEY,), at)))


def look(turn: Turn) -> None:
    # Only while subscribed is it certain that no earlier CREATE can still arrive.
    if turn.state.link is Link.SUBSCRIBED and turn.state.orders:
        turn.requests.append(Look(tuple(sorted(turn.state.orders))))


def releases(turn: Turn, pool: Pool) -> tuple[Operation, ...]:
    state = turn.state
    operations = release(
        pool.resources, state.framework.name, state.orders, lambda claim: _is_needed(state, claim)
    )
    if operations:
        what = " and ".join(type(operation).__name__.upper() for operation in operations)
        turn.note("release", pool.site.hostname, f"{what} of what no instance needs")
        if state.orders:
            survey_within(turn, SURVEY_SOON_S)
    return operations


def _is_needed(state: State, claim: str) -> bool:
    key = claimant(claim)
    if key is None:
        return True
    instance = state.instance(key)
    if not instance.claim or instance.claim.id != claim:
        return any(orphan.claim == claim for orphan in state.orphans.get(key, Map()).values())
    # A running task holds all that it needs, so whatever else is on offer is surplus.
    task = instance.task
    return not (task and task.phase is Phase.RUNNING and state.answered(task.id))


def notice(turn: Turn, claim: str, resources: Resources, site: Site) -> None:
    """Take in the sight of a claim's resources on an agent."""
    order = turn.state.orders.get(claim)
    if order and order.site.agent != site.agent:
        place_order(turn, replace(order, site=site))
    key = claimant(claim)
    if key is None:
        return
    held = turn.state.instance(key).claim
    accounted = {*(order.volumes if order else ()), *(v.id for v in (held.volumes if held else ()))}
    for resource in resources:
        if (volume := resource.volume) and volume.id not in accounted:
            orphans = turn.state.orphans.get(key, Map())
            if volume.id not in orphans:
                text = f"no record claims this volume on {site.hostname}; it is kept"
                turn.note("orphan", volume.id, text, warning=True)
            orphan = Orphan(volume.id, claim, site, volume.path, total((resource,), "disk"))
            _set_orphans(turn, key, orphans.set(volume.id, orphan))


def _set_orphans(turn: Turn, key: Key, orphans: Map[str, Orphan]) -> None:
    if orphans != turn.state.orphans.get(key, Map()):
        turn.update(orphans=put(turn.state.orphans, key, orphans or None))
        ledger.save(turn, turn.state.instance(key))


def on_survey(turn: Turn, survey: Survey | str, claims: tuple[str, ...]) -> None:
    """`claims` are those whose orders were standing when the survey was asked for."""
    if isinstance(survey, str):
        if claims:
            turn.note("survey", "mesos", f"cannot confirm releases: {survey}", warning=True)
            survey_within(turn, SURVEY_AGAIN_S)
        return
    left: dict[str, Resources] = {}
    for agent in survey.agents:
        for claim, resources in ours_by_claim(agent.total, turn.state.framework.name).items():
            left[claim] = left.get(claim, ()) + resources
            if claim in claims or claim not in turn.state.orders:
                notice(turn, claim, resources, agent.site)

    present = {agent.site.agent for agent in survey.agents}
    forced = turn.state.identity and turn.state.identity.ending is Ending.UNINSTALLING_BY_FORCE
    for order in filter(None, map(turn.state.orders.get, claims)):
        turn.update(dormant=discard(turn.state.dormant, order.claim))
        if order.site.agent in present and is_fulfilled(order, left.get(order.claim, ())):
            _close(turn, order, "its volumes and reservations are released")
        elif order.site.agent in present or survey.returning_agents:
            survey_within(turn, SURVEY_AGAIN_S)
        elif forced:
            _close(turn, order, f"no longer waiting for {order.site.hostname} to release it")
        else:
            turn.update(dormant=turn.state.dormant.set(order.claim, None))
            survey_within(turn, SURVEY_ABSENT_S)


def _close(turn: Turn, order: Order, text: str) -> None:
    turn.erase(order)
    turn.update(orders=turn.state.orders.delete(order.claim))
    turn.note("release", order.claim, text)
