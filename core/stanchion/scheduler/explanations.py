"""Why an instance is not running, and what to do about it. Worked out only when somebody asks."""

from collections.abc import Iterator
from enum import StrEnum

from msgspec.structs import replace
from returns.pipeline import is_successful

from stanchion.offers.placer import Demand, Miss, place
from stanchion.offers.reasons import PortNotOffered, Unmet
from stanchion.reconciliation.tasks import OUT_OF_REACH, Task
from stanchion.scheduler import lifecycle
from stanchion.scheduler.fairness import leftover
from stanchion.scheduler.records import Instance, ServiceRecord
from stanchion.scheduler.rollout import Moves, bounds, holding_up, next_moves, next_to_join
from stanchion.scheduler.roster import Indexes, first, has, members
from stanchion.scheduler.state import Link, State
from stanchion.scheduler.views import View, task_word
from stanchion.values.needs import Constraint, Operator
from stanchion.values.words import counted
from stanchion.volumes.claims import Claim
from stanchion.volumes.matching import VolumeNotOffered, match_volumes

_OUTPUT = "the task's stderr, in its sandbox"
_ADVICE = {
    "not-healthy": f"its health check is not passing; if that lasts, read {_OUTPUT}",
    "not-ready": f"its readiness check is not passing; if that lasts, read {_OUTPUT}",
}


class Hold(StrEnum):
    """The policies and circumstances that can keep an instance from running as defined."""

    DISCONNECTED = "disconnected"
    UNDEFINED = "undefined"
    UNANSWERED = "unanswered"
    UNREACHABLE = "unreachable"
    STARTING = "starting"
    STOPPING = "stopping"
    BACKOFF = "backoff"
    FENCE = "fence"
    ORPHAN = "orphan"
    ORDERED_START = "ordered-start"
    VOLUME = "volume"
    NO_FIT = "no-fit"
    EARMARK = "earmark"
    ROLLOUT = "rollout"
    AUTOSCALING = "autoscaling"


class Finding(View):
    hold: Hold
    indexes: tuple[int, ...]
    text: str
    advice: str = ""
    details: tuple[str, ...] = ()


def explain(state: State, service: str, now: float) -> tuple[Finding, ...]:
    """Instances that are held in the same way share a finding. A settled service has no hold."""
    groups: dict[Finding, list[int]] = {}
    for finding in _findings(state, service, now):
        groups.setdefault(replace(finding, indexes=()), []).extend(finding.indexes)
    return tuple(replace(finding, indexes=tuple(indexes)) for finding, indexes in groups.items())


def _findings(state: State, service: str, now: float) -> Iterator[Finding]:
    record, roster = state.services.get(service), state.roster(service)
    if state.link is not Link.SUBSCRIBED:
        text = f"the scheduler is not subscribed to Mesos ({state.link})"
        yield Finding(Hold.DISCONNECTED, (), text, "see its log for the cause")
        return
    if record is None:
        text = "left as found, since the service has no definition"
        yield Finding(Hold.UNDEFINED, tuple(members(roster.known)), text, "apply its file")
        return
    if verdict := state.verdicts.get(service):
        yield Finding(Hold.AUTOSCALING, (), verdict.reason, verdict.warning or "")
    moves = next_moves(record, roster)
    unready = (first(record.count) | roster.occupied) & ~(roster.ready | moves.place)
    for index in members(unready):
        instance = state.instance((service, index))
        if instance.task and has(roster.occupied, index):
            yield _about_task(state, record, instance, instance.task)
        else:
            yield _about_vacancy(state, record, instance, moves, now)
    if moves.placements:
        yield from _about_placing(state, record, moves, now)
    if outdated := roster.stale & roster.ready:
        yield _about_rollout(state, record, outdated)


def _about_task(state: State, record: ServiceRecord, instance: Instance, task: Task) -> Finding:
    one, host = (instance.index,), task.site.hostname
    if not state.answered(task.id):
        return Finding(Hold.UNANSWERED, one, "waiting for Mesos to answer for its task")
    if task.phase in OUT_OF_REACH:
        patience = record.definition.replace_unreachable_after_s
        if record.definition.stateful or patience is None:
            volumes = instance.claim.volumes if instance.claim else ()
            holding = "".join(f", holding {volume.id}" for volume in volumes)
            text = f"waiting for {task.id}, which may still run on unreachable {host}{holding}"
            return Finding(Hold.UNREACHABLE, one, text, _give_up_advice(instance))
        text = f"unreachable; it is given up after {patience:g} s out of reach"
        return Finding(Hold.UNREACHABLE, one, text)
    if task.doomed:
        return Finding(Hold.STOPPING, one, "waiting for Mesos to confirm the kill")
    word = task_word(state, task)
    details = (f"last failure: {instance.last_failure}",) if instance.last_failure else ()
    return Finding(Hold.STARTING, one, f"its task is {word}", _ADVICE.get(word, ""), details)


def _about_vacancy(
    state: State, record: ServiceRecord, instance: Instance, moves: Moves, now: float
) -> Finding:
    one = (instance.index,)
    if now < instance.fenced_until:
        text = f"waiting {instance.fenced_until - now:.0f} s for any earlier task to die"
        return Finding(Hold.FENCE, one, text)
    if lifecycle.backing_off(instance, record, now):
        text = f"backing off after a failure: {instance.last_failure}"
        return Finding(Hold.BACKOFF, one, text, f"read {_OUTPUT}; then apply or restart")
    if not instance.claim and (orphans := state.orphans.get(instance.key)):
        text = f"no record claims {', '.join(sorted(orphans))}, which may hold its data"
        advice = "stop the scheduler and run `stanchion recover`, or destroy the orphan"
        return Finding(Hold.ORPHAN, one, text, advice)
    if instance.claim and has(moves.rehome, instance.index):
        return _about_volumes(state, record, instance, instance.claim)
    ahead = next_to_join(record, state.roster(instance.service)).bit_length() - 1
    return Finding(Hold.ORDERED_START, one, f"first starts once instance {ahead} has been ready")


def _about_volumes(
    state: State, record: ServiceRecord, instance: Instance, claim: Claim
) -> Finding:
    host, sighting = claim.site.hostname, state.agents.get(claim.site.agent)
    names = ", ".join(volume.id for volume in claim.volumes)
    details: tuple[str, ...] = ("its agent is offering nothing: it is down, cut off or full",)
    advice = _give_up_advice(instance)
    if sighting and sighting.pool.offer_ids:
        needs = lifecycle.revision_for(instance, record).definition.needs
        result = match_volumes(claim, needs, leftover(sighting), state.framework)
        reasons = () if is_successful(result) else result.failure()
        details = tuple(map(str, reasons))
        if any(isinstance(reason, VolumeNotOffered) for reason in reasons):
            details += (
                "the agent has stopped offering, a dying task or another framework of the role "
                "holds it, or it was wiped",
            )
        elif reasons:
            advice = f"make room on {host}, or apply a definition that asks for less"
    text = f"waiting for {names} on {host}"
    return Finding(Hold.VOLUME, (instance.index,), text, advice, details)


def _give_up_advice(instance: Instance) -> str:
    loss = ", destroying its data" if instance.claim else ""
    command = f"stanchion replace {instance.service} {instance.index}"
    return f"bring the agent back, or `{command}` starts it elsewhere{loss}"


def _about_placing(
    state: State, record: ServiceRecord, moves: Moves, now: float
) -> Iterator[Finding]:
    indexes = tuple(members(moves.place or moves.surge))
    pools = [leftover(seen) for _, seen in sorted(state.agents.items()) if seen.pool.offer_ids]
    plan = place([Demand(record.definition, 1)], pools, state.peers, now=now)
    earmark = state.earmark
    if earmark and earmark.service != record.definition.name and plan.placed:
        host = state.agents[earmark.agent].pool.site.hostname
        text = f"{host} is being saved up for {earmark.service}, which has waited longer"
        yield Finding(Hold.EARMARK, indexes, text)
    elif plan.placed or not pools:
        advice = (
            "" if pools else f"check that agents have resources for the role {state.framework.role}"
        )
        yield Finding(Hold.NO_FIT, indexes, "waiting for an offer", advice)
    for unplaced in plan.unplaced if pools else ():
        details = [str(tally) for tally in unplaced.reasons]
        if miss := unplaced.nearest:
            details.append(f"nearest miss, {miss}")
        advice = _placing_advice(state, unplaced.nearest)
        if not moves.place:
            advice += "; or lower min_healthy, so that old tasks make way first"
        text = f"no room in the latest offers, from {counted(len(pools), 'agent')}"
        yield Finding(Hold.NO_FIT, indexes, text, advice, tuple(details))


def _placing_advice(state: State, nearest: Miss | None) -> str:
    for reason in nearest.reasons if nearest else ():
        match reason:
            case Unmet(Constraint(_, Operator.WITH, other)) if other not in state.services:
                return f"there is no service {other!r}; apply it, or correct the constraint"
            case Unmet():
                return "add agents that meet the constraint, or relax it"
            case PortNotOffered(port):
                return f"have agents offer port {port}, or take any free port"
    return "add capacity, or ask for less"


def _about_rollout(state: State, record: ServiceRecord, outdated: Indexes) -> Finding:
    roster = state.roster(record.definition.name)
    if record.definition.stateful:
        awaited = ", ".join(map(str, members(holding_up(record, roster))))
        text = f"outdated; updated one at a time, once these are ready: {awaited}"
    else:
        fewest, most = bounds(record.definition.rollout, record.count)
        text = f"outdated; the update keeps at least {fewest} serving, with at most {most} tasks"
    advice = "if the new version is bad, apply the old definition"
    indexes = tuple(members(outdated))
    instances = (state.instances[record.definition.name, index] for index in indexes)
    failing = [i for i in instances if i.failures and i.version == record.current.version]
    details = tuple(
        f"the new version has failed on instance {i.index}, {i.failures} in a row: {i.last_failure}"
        for i in failing[:1]
    )
    return Finding(Hold.ROLLOUT, indexes, text, advice, details)
