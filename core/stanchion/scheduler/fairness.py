"""Who is served first, and how a large task gets past a stream of small ones.

The longest waiting service goes first. That alone starves a large task, since small ones take each
piece that is freed. So once it has been passed over on an agent where our own tasks are all that
is in its way, the agent is earmarked and nothing else is placed there. Those tasks may never
leave, so an earmark lapses; the next lasts twice as long, which outlasts any task that does end.
"""

from msgspec.structs import replace

from stanchion.offers.placer import Demand, place
from stanchion.scheduler.alarms import Purpose
from stanchion.scheduler.state import Earmark, Sighting, State
from stanchion.scheduler.turn import Turn
from stanchion.values.offers import Pool
from stanchion.values.resources import Resource, merge, subtract

PATIENCE_S = 60.0
EARMARK_S = 300.0


def demands(state: State) -> list[Demand]:
    queue = sorted((w.since, name, w.moves.placements) for name, w in state.waiting.items())
    return [Demand(state.services[name].definition, count) for _, name, count in queue if count]


def leftover(sighting: Sighting) -> Pool:
    return replace(sighting.pool, resources=subtract(sighting.pool.resources, sighting.taken) or ())


def after_offers(turn: Turn, used_agents: list[str]) -> None:
    state = turn.state
    unmet = demands(state)
    for demand in unmet:
        name = demand.service.name
        waiting = state.waiting[name]
        if used_agents and demand.service.constraints:
            # A constraint that refused an offer may pass it, now that peers have been placed.
            turn.want_fresh_offers()
        if not waiting.told and not used_agents:
            turn.update(waiting=turn.state.waiting.set(name, replace(waiting, told=True)))
            turn.note("wait", name, f"no offer so far fits {demand.count} more; `explain` says why")

    starving = [d for d in unmet if turn.now - state.waiting[d.service.name].since >= PATIENCE_S]
    if starving and used_agents and not state.earmark:
        vacated = [_vacated(state, agent) for agent in used_agents]
        singles = [replace(demand, count=1) for demand in starving]
        for placed in place(singles, vacated, state.peers, now=turn.now, explain=False).placed[:1]:
            _earmark(turn, placed.service, placed.pool)


def _vacated(state: State, agent: str) -> Pool:
    """The agent's pool as it would be with our stateless tasks gone."""
    pool = leftover(state.agents[agent])
    records = (state.services.get(service) for service, _ in sorted(state.residents.get(agent, ())))
    freed = (
        Resource(name, amount)
        for record in records
        if record and not record.definition.stateful
        for name, amount in record.definition.needs.scalars
    )
    return replace(pool, resources=merge((*pool.resources, *freed)))


def _earmark(turn: Turn, service: str, pool: Pool) -> None:
    duration_s = EARMARK_S * 2 ** turn.state.waiting[service].earmarks
    turn.update(earmark=Earmark(service, pool.site.agent))
    turn.wake((Purpose.EARMARK,), turn.now + duration_s)
    text = f"saving up what is freed on {pool.site.hostname}, for at most {duration_s:g} s"
    turn.note("earmark", service, text)


def check_earmark(turn: Turn) -> None:
    """Lift the earmark once its service has got something, or no longer wants anything."""
    earmark = turn.state.earmark
    waiting = earmark and turn.state.waiting.get(earmark.service)
    if earmark and not (waiting and turn.now - waiting.since >= PATIENCE_S):
        _lift(turn)


def lapse_earmark(turn: Turn) -> None:
    earmark = turn.state.earmark
    if earmark and (waiting := turn.state.waiting.get(earmark.service)):
        again = replace(waiting, since=turn.now, earmarks=waiting.earmarks + 1)
        turn.update(waiting=turn.state.waiting.set(earmark.service, again))
    _lift(turn)


def _lift(turn: Turn) -> None:
    turn.update(earmark=None)
    turn.wake((Purpose.EARMARK,), None)
    turn.want_fresh_offers()
