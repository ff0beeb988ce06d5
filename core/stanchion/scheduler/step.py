"""State, event and time in; new state and effects out."""

from collections.abc import Iterable

from msgspec.structs import replace

from stanchion.scheduler import (
    autoscaling,
    commands,
    fairness,
    launching,
    ledger,
    lifecycle,
    maintenance,
    orders,
    startup,
    statuses,
    subscription,
)
from stanchion.scheduler.alarms import Alarm, Purpose
from stanchion.scheduler.effects import Decision, Look
from stanchion.scheduler.events import Command, Event, Polled, Surveyed, Tick
from stanchion.scheduler.records import Record
from stanchion.scheduler.state import Files, Link, State
from stanchion.scheduler.turn import Turn
from stanchion.values.calls import Framework
from stanchion.values.names import Key
from stanchion.values.reports import (
    AgentLost,
    Disconnected,
    InverseOffers,
    Offers,
    Rejected,
    Status,
    Subscribed,
)


def start(
    records: Iterable[Record],
    framework: Framework,
    files: Files,
    now: float,
    entropy: str,
    last_subscribed_at: float | None = None,
) -> Decision:
    """Begin a term from a fresh read of the store.

    `entropy` is a few letters and digits that no other term has had. `last_subscribed_at` comes
    from `last_subscribed`, if this process has led before.
    """
    blank = State(framework, entropy, files=files, last_subscribed_at=last_subscribed_at)
    turn = Turn(startup.load(blank, records), now)
    startup.begin(turn)
    return _conclude(turn)


def step(state: State, event: Event, now: float) -> Decision:
    turn = Turn(state, now)
    if isinstance(event, Command):
        if refusal := commands.obey(turn, event):
            return Decision(state, refusal=refusal)
    elif state.link is not Link.HALTED:
        _handle(turn, event)
    return _conclude(turn)


def _handle(turn: Turn, event: Event) -> None:
    link = turn.state.link
    match event:
        case Status() if link is Link.SUBSCRIBED:
            statuses.on_status(turn, event)
        case Offers() if link is Link.SUBSCRIBED:
            launching.on_offers(turn, event.offers)
        case Tick(queued_at):
            for alarm in turn.state.alarms.due(turn.now if queued_at is None else queued_at):
                _ring(turn, alarm)
        case Polled():
            autoscaling.on_polled(turn, event)
        case InverseOffers() if link is Link.SUBSCRIBED:
            for offer in event.offers:
                maintenance.on_inverse_offer(turn, offer)
        case AgentLost():
            _lose_agent(turn, event.agent)
        case Surveyed() if link is Link.VETTING:
            startup.vet(turn, event.survey)
        case Surveyed():
            orders.on_survey(turn, event.survey, event.orders)
        case Subscribed() if link is Link.SUBSCRIBING:
            subscription.on_subscribed(turn, event.framework_id)
        case Disconnected() if link is not Link.BACKING_OFF:
            subscription.on_disconnected(turn, event.cause, event.silent_s)
        case Rejected():
            subscription.on_rejected(turn, event.message)


def _ring(turn: Turn, alarm: Alarm) -> None:
    if turn.state.alarms.times.get(alarm, float("inf")) > turn.now:
        return  # An earlier alarm of this tick has dealt with it.
    turn.wake(alarm, None)
    match alarm:
        case (Purpose.INSTANCE, str(service), int(index)):
            _review(turn, (service, index))
        case (Purpose.CHASE, str(task_id)):
            ledger.chase_again(turn, task_id)
        case (Purpose.POLL, str(service)):
            autoscaling.poll(turn, service)
        case (Purpose.SUBSCRIBE,):
            subscription.subscribe(turn)
        case (Purpose.RECONCILE,):
            subscription.reconcile_all(turn)
        case (Purpose.SURVEY,) if turn.state.link is Link.VETTING:
            turn.requests.append(Look())
        case (Purpose.SURVEY,):
            orders.look(turn)
        case (Purpose.EARMARK,):
            fairness.lapse_earmark(turn)


def _review(turn: Turn, key: Key) -> None:
    instance = turn.state.instance(key)
    move_at = lifecycle.move_time(instance, turn.state)
    if move_at is not None and move_at <= turn.now:
        turn.note("move", instance.label, "no task ever began on its volumes; placing it afresh")
        orders.give_up(turn, instance, destroy=False)
    else:
        ledger.save(turn, instance)


def _lose_agent(turn: Turn, agent: str) -> None:
    """Its site is kept, for a task that may come back from it."""
    if sighting := turn.state.agents.get(agent):
        emptied = replace(
            sighting, pool=replace(sighting.pool, offer_ids=(), resources=()), taken=()
        )
        turn.update(agents=turn.state.agents.set(agent, emptied))
    for key in sorted(turn.state.residents.get(agent, ())):
        if (instance := turn.state.instances[key]).fence_s:
            ledger.save(turn, lifecycle.rewind_fence(instance))


def _conclude(turn: Turn) -> Decision:
    if turn.state.link not in (Link.VETTING, Link.HALTED):
        ledger.settle(turn)
        fairness.check_earmark(turn)
        subscription.steer(turn)
    return turn.decision()
