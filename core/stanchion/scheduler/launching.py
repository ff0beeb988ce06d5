"""Answering offers. Each is accepted or declined in the step that brings it; none is held."""

from itertools import chain

from msgspec.structs import replace
from returns.pipeline import is_successful

from stanchion.offers.placer import Demand, Placed, place
from stanchion.reconciliation.tasks import Phase, new_task
from stanchion.scheduler import fairness, ledger, lifecycle, orders
from stanchion.scheduler.records import Instance, Revision
from stanchion.scheduler.roster import has, members
from stanchion.scheduler.state import Flow, Sighting, State
from stanchion.scheduler.tasking import SEEDS, Seeds, task_info
from stanchion.scheduler.turn import Turn
from stanchion.values.base import Value
from stanchion.values.calls import Accept, Decline, Launch, Operation
from stanchion.values.names import Key, claim_id, claimant, task_id
from stanchion.values.offers import Offer, Pool, Site, pool_offers
from stanchion.values.resources import Resources, subtract
from stanchion.volumes.claims import Claim
from stanchion.volumes.matching import Match, match_volumes, reserve_and_create
from stanchion.volumes.release import ours_by_claim

REFUSE_S = 30.0
"""Mesos offers an agent again as soon as more is free there, and new work sends a REVIVE."""


class _Start(Value):
    key: Key
    revision: Revision
    task_id: str
    resources: Resources
    ports: tuple[int, ...]


class _Answer:
    """What will be done with one pool."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.left = pool
        self.taken: Resources = ()
        self.operations: list[Operation] = []
        self.starts: list[_Start] = []


def on_offers(turn: Turn, offers: tuple[Offer, ...]) -> None:
    answers = [_Answer(_recognised(turn.state, pool)) for pool in pool_offers(offers)]
    ours = [ours_by_claim(answer.pool.resources, turn.state.framework.name) for answer in answers]
    for answer, claims in zip(answers, ours, strict=True):
        _correct_sites(turn, answer.pool.site)
        for claim, resources in claims.items():
            _on_sight(turn, claim, resources, answer.pool.site)
    ledger.settle(turn)

    homecoming = any(waiting.moves.rehome for waiting in turn.state.waiting.values())
    for answer, claims in zip(answers, ours, strict=True):
        if claims:
            answer.operations += orders.releases(turn, answer.pool)
        if homecoming:
            residents = turn.state.residents.get(answer.pool.site.agent, ())
            for key in sorted({*residents, *filter(None, map(claimant, claims))}):
                _rehome(turn, answer, key)
    _place(turn, answers)
    _send(turn, answers)


def _recognised(state: State, pool: Pool) -> Pool:
    """Share one `Site` between an agent's tasks. It still has GPUs when none is on offer."""
    known = state.agents.get(pool.site.agent)
    if known is None:
        return pool
    site = known.pool.site
    if site != pool.site:
        site = replace(pool.site, has_gpus=site.has_gpus or pool.site.has_gpus)
    return replace(pool, site=site)


def _correct_sites(turn: Turn, site: Site) -> None:
    """An adopted or recovered task may know only its agent's ID, and constraints need the rest."""
    known = turn.state.agents.get(site.agent)
    if known and known.pool.offer_ids and known.pool.site == site:
        return
    for key in sorted(turn.state.residents.get(site.agent, ())):
        before = instance = turn.state.instances[key]
        for task in instance.tasks:
            if task.site.agent == site.agent:
                instance = lifecycle.with_task(instance, task.id, replace(task, site=site))
        if instance.claim and instance.claim.site.agent == site.agent:
            instance = replace(instance, claim=replace(instance.claim, site=site))
        if instance != before:
            ledger.save(turn, instance)


def _on_sight(turn: Turn, claim_id: str, resources: Resources, site: Site) -> None:
    """What the mere offer of a claim's resources tells us."""
    orders.notice(turn, claim_id, resources, site)
    key = claimant(claim_id)
    instance = key and turn.state.instances.get(key)
    if not instance or not instance.claim or instance.claim.id != claim_id:
        return
    if (
        instance.task
        and instance.task.phase is Phase.UNREACHABLE
        and any(r.volume for r in resources)
    ):
        turn.note("stop", instance.label, "its volume is on offer, so its unreachable task is dead")
        claim = replace(instance.claim, site=site, maybe_used=True)
        ledger.save(turn, instance := replace(instance, task=None, claim=claim))
    idle = not instance.task and turn.state.wants(instance.key)
    if idle and instance.fence_s and not instance.fenced_until:
        text = f"waiting {instance.fence_s:g} s for the removed framework's task to die"
        turn.note("fence", instance.label, text)
        ledger.save(turn, replace(instance, fenced_until=turn.now + instance.fence_s))


def _rehome(turn: Turn, answer: _Answer, key: Key) -> None:
    state, instance = turn.state, turn.state.instance(key)
    waiting = state.waiting.get(instance.service)
    if (
        not waiting
        or not has(waiting.moves.rehome, instance.index)
        or not instance.claim
        or instance.task
    ):
        return
    revision = lifecycle.revision_for(instance, state.services[instance.service])
    result = match_volumes(instance.claim, revision.definition.needs, answer.left, state.framework)
    if not is_successful(result):
        return
    match = result.unwrap()
    answer.left = replace(answer.left, resources=subtract(answer.left.resources, match.used) or ())
    if match.resources:
        _start_on_volumes(turn, answer, instance, revision, match)
    else:
        turn.note("grow", instance.label, f"growing its volume on {answer.pool.site.hostname}")
        answer.operations += match.operations
        answer.taken += match.used
        ledger.save(turn, replace(instance, claim=match.claim))


def _place(turn: Turn, answers: list[_Answer]) -> None:
    demands = fairness.demands(turn.state)
    earmark = turn.state.earmark
    if earmark and (saved := [a for a in answers if a.pool.site.agent == earmark.agent]):
        _fill(turn, [d for d in demands if d.service.name == earmark.service], saved)
        ledger.settle(turn)
        demands, answers = fairness.demands(turn.state), [a for a in answers if a not in saved]
    _fill(turn, demands, answers)


def _fill(turn: Turn, demands: list[Demand], answers: list[_Answer]) -> None:
    if not demands or not answers:
        return
    state = turn.state
    by_offers = {answer.pool.offer_ids: answer for answer in answers}
    plan = place(demands, [a.left for a in answers], state.peers, now=turn.now, explain=False)
    by_service: dict[str, list[Placed]] = {}
    for placed in plan.placed:
        by_service.setdefault(placed.service, []).append(placed)
    for service, places in by_service.items():
        moves, revision = state.waiting[service].moves, state.services[service].current
        indexes = chain(members(moves.place), members(moves.surge))
        for placed, index in zip(places, indexes, strict=False):
            _start_afresh(
                turn, by_offers[placed.pool.offer_ids], (service, index), revision, placed
            )


def _start_afresh(
    turn: Turn, answer: _Answer, key: Key, revision: Revision, placed: Placed
) -> None:
    instance, slices = turn.state.instance(key), placed.slices
    if revision.definition.stateful:
        claim = Claim(claim_id(key, turn.mint()), answer.pool.site)
        match = reserve_and_create(claim, revision.definition.needs, slices, turn.state.framework)
        _start_on_volumes(turn, answer, instance, revision, match)
    else:
        answer.taken += slices.resources
        _start(turn, answer, instance, revision, slices.resources, slices.ports)


def _start_on_volumes(
    turn: Turn, answer: _Answer, instance: Instance, revision: Revision, match: Match
) -> None:
    answer.operations += match.operations
    answer.taken += match.used
    claiming = replace(lifecycle.rewind_fence(instance), claim=match.claim)
    _start(turn, answer, claiming, revision, match.resources, match.claim.ports)


def _start(
    turn: Turn,
    answer: _Answer,
    instance: Instance,
    revision: Revision,
    resources: Resources,
    ports: tuple[int, ...],
) -> None:
    site, old = answer.pool.site, instance.task
    name = task_id(
        instance.key, revision.version, turn.mint(), instance.claim and instance.claim.id
    )
    task = new_task(name, site, revision.version, revision.definition.process, ports, turn.now)
    if lifecycle.needs_trial(instance, revision, turn.state.roster(instance.service)):
        task = replace(task, ready=False)
    predecessor = old if old and old.phase is not Phase.WRITTEN_OFF else None
    answer.starts.append(_Start(instance.key, revision, name, resources, ports))
    turn.note("launch", instance.label, f"launching {name} on {site.hostname}")
    ledger.mark_unanswered(turn, name)
    instance = lifecycle.on_version(instance, revision.version)
    ledger.save(turn, replace(instance, task=task, predecessor=predecessor))


def _send(turn: Turn, answers: list[_Answer]) -> None:
    launching = {start.key[0] for answer in answers for start in answer.starts}
    seeds = {service: _seeds(turn.state, service) for service in launching}
    agents, declined = turn.state.agents.mutate(), list[str]()
    for answer in answers:
        site = answer.pool.site
        agents[site.agent] = Sighting(answer.pool, answer.taken)
        tasks = tuple(
            task_info(
                s.revision.definition,
                s.key[1],
                s.task_id,
                site,
                s.resources,
                s.ports,
                seeds[s.key[0]],
            )
            for s in answer.starts
        )
        if operations := (*answer.operations, *([Launch(tasks)] if tasks else ())):
            turn.calls.append(Accept(answer.pool.offer_ids, operations, REFUSE_S))
        else:
            declined += answer.pool.offer_ids
    if declined:
        turn.calls.append(Decline(tuple(declined), REFUSE_S))
    # An offer that was on its way does not show that a suppression has ended.
    flow = Flow.FILTERED if turn.state.flow is Flow.OPEN else turn.state.flow
    turn.update(agents=agents.finish(), flow=flow)
    ledger.settle(turn)
    if turn.state.waiting:
        fairness.after_offers(turn, [answer.pool.site.agent for answer in answers if answer.starts])


def _seeds(state: State, service: str) -> Seeds:
    seeds = []
    for index in range(min(SEEDS, state.services[service].count)):
        instance = state.instances.get((service, index))
        if home := instance and (instance.task or instance.claim):
            host = home.site.hostname
            seeds.append((index, f"{host}:{home.ports[0]}" if home.ports else host))
    return tuple(seeds)
