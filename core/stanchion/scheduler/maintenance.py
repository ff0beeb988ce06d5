"""Answering inverse offers. Mesos repeats one when its filter runs out, so none is remembered."""

from stanchion.reconciliation.tasks import Fate, sentence
from stanchion.scheduler import ledger, lifecycle
from stanchion.scheduler.turn import Turn
from stanchion.values.calls import AnswerInverseOffers
from stanchion.values.offers import MAINTENANCE_LEAD_S
from stanchion.values.reports import InverseOffer

ASK_AGAIN_S = 300.0


def on_inverse_offer(turn: Turn, offer: InverseOffer) -> None:
    residents = [turn.state.instances[k] for k in sorted(turn.state.residents.get(offer.agent, ()))]
    for instance in residents if offer.window.looms(turn.now) else ():
        task = instance.task
        if (
            task
            and not instance.claim
            and task.site.agent == offer.agent
            and task.fate is Fate.KEEP
        ):
            turn.note(
                "maintenance", instance.label, f"leaving {task.site.hostname} before it is drained"
            )
            ledger.save(turn, lifecycle.with_task(instance, task.id, sentence(task, Fate.RETIRE)))

    # Accepting promises to be gone in time, which a task on a volume cannot be.
    can_leave = not any(instance.claim and instance.task for instance in residents)
    until_lead_s = offer.window.start - MAINTENANCE_LEAD_S - turn.now
    refuse_s = min(ASK_AGAIN_S, until_lead_s) if until_lead_s > 0 else ASK_AGAIN_S
    turn.calls.append(AnswerInverseOffers((offer.id,), can_leave, refuse_s))
