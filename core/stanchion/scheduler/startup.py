"""The beginning of a term: from a fresh read of the store to the first SUBSCRIBE."""

from collections.abc import Iterable

from immutables import Map
from returns.pipeline import is_successful

from stanchion.reconciliation.identity import Ending, Identity, check_identity, framework_problems
from stanchion.scheduler import definitions, ledger, orders, subscription
from stanchion.scheduler.alarms import Purpose
from stanchion.scheduler.effects import Cause, Look
from stanchion.scheduler.records import Instance, Record, ServiceRecord
from stanchion.scheduler.recovery import our_tasks, our_volumes
from stanchion.scheduler.state import Files, Sighting, State
from stanchion.scheduler.turn import Turn
from stanchion.values.names import claimant
from stanchion.values.offers import Pool
from stanchion.values.survey import Survey
from stanchion.values.words import counted
from stanchion.volumes.release import Order


def load(state: State, records: Iterable[Record]) -> State:
    turn = Turn(state, 0.0)
    for record in records:
        match record:
            case Instance():
                turn.update(instances=turn.state.instances.set(record.key, record))
                ledger.move_in(turn, Instance(*record.key), record)
            case ServiceRecord():
                turn.update(services=turn.state.services.set(record.definition.name, record))
                turn.update(peers=turn.state.peers.heed(record.definition))
            case Order():
                turn.update(orders=turn.state.orders.set(record.claim, record))
            case Identity():
                turn.update(identity=record)
            case str():
                turn.update(framework_id=record)
    sites = {t.site for instance in turn.state.instances.values() for t in instance.tasks}
    ordered = sorted(sites, key=lambda site: site.has_gpus)
    turn.update(agents=Map({site.agent: Sighting(Pool((), site, ())) for site in ordered}))
    return turn.state


def begin(turn: Turn) -> None:
    state = turn.state
    if problems := framework_problems(state.framework):
        turn.halt(Cause.INVALID, "\n".join(problems))
    elif state.identity is None and not (state.framework_id or state.instances or state.orders):
        turn.requests.append(Look())
    elif state.identity is None:
        turn.halt(Cause.NEEDS_RECOVERY, "the identity is missing; run `stanchion recover`")
    elif not is_successful(checked := check_identity(state.identity, state.framework)):
        changes = ", and ".join(map(str, checked.failure()))
        turn.halt(Cause.CONFLICT, f"{changes}; changing that would strand tasks and volumes")
    elif state.identity.ending is Ending.STOPPED:
        turn.halt(Cause.STOPPED, subscription.STOP_MARK)
    elif state.framework_id is None and any(i.task for i in state.instances.values()):
        turn.halt(Cause.NEEDS_RECOVERY, "the framework ID is missing; run `stanchion recover`")
    else:
        _go(turn)


def vet(turn: Turn, survey: Survey | str) -> None:
    """An empty store may be a lost one, or the wrong one. Only Mesos can tell."""
    framework = turn.state.framework
    if isinstance(survey, str) or survey.returning_agents:
        why = (
            survey
            if isinstance(survey, str)
            else f"it still awaits {counted(survey.returning_agents, 'returning agent')}"
        )
        wait_s = subscription.back_off(turn, Purpose.SURVEY)
        text = f"the store is empty, and Mesos cannot yet be checked: {why}; again in {wait_s:g} s"
        turn.note("survey", "mesos", text, warning=True)
        return
    tasks, volumes = our_tasks(survey, framework.name), our_volumes(survey, framework.name)
    if tasks or volumes:
        turn.halt(
            Cause.NEEDS_RECOVERY,
            f"the store is empty, but Mesos shows {counted(len(tasks), 'task')} and "
            f"{counted(len(volumes), 'volume')} of {framework.name!r}. "
            "Check the store's URL; if it is lost, run `stanchion recover`",
        )
        return
    identity = Identity(framework.name, framework.role, framework.principal)
    turn.write(identity)
    turn.update(identity=identity, backoff_s=0.0)
    _go(turn)


def _go(turn: Turn) -> None:
    files = turn.state.files
    turn.update(files=Files())
    for claim in sorted(turn.state.orders):
        # A crash may have come between an order and the record of the instance that it names.
        key = claimant(claim)
        instance = key and turn.state.instances.get(key)
        if instance and instance.claim and instance.claim.id == claim:
            orders.give_up(turn, instance, destroy=False)
    ledger.refresh_all(turn)
    uninstalling = turn.state.identity and turn.state.identity.ending
    if not uninstalling and (refusal := definitions.apply_files(turn, files)):
        turn.writes.clear()
        turn.halt(refusal.cause, refusal.message)
        return
    for name, record in turn.state.services.items():
        turn.wake((Purpose.POLL, name), record.autoscaling and turn.now)
    subscription.subscribe(turn)
