"""The one way to change an instance, so that its record, indexes, alarm and kills agree."""

from immutables import Map
from msgspec.structs import replace

from stanchion.reconciliation.pursuit import Pursuit, next_retry_s, pursuit_of
from stanchion.reconciliation.tasks import Fate, Phase, Task
from stanchion.scheduler import lifecycle
from stanchion.scheduler.alarms import Purpose
from stanchion.scheduler.records import Instance
from stanchion.scheduler.rollout import Moves, next_moves
from stanchion.scheduler.roster import Indexes, Roster, members
from stanchion.scheduler.state import Chase, Link, Waiting
from stanchion.scheduler.turn import Turn, discard, put
from stanchion.values.calls import Kill
from stanchion.values.offers import Site

_NOBODY = Roster()


def save(turn: Turn, instance: Instance) -> None:
    key = instance.key
    record = turn.state.services.get(instance.service)
    if record:
        proposed, instance = instance, lifecycle.review(instance, record, turn.state, turn.now)
        _note_review(turn, proposed, instance)
    if not (
        instance.task or instance.claim or turn.state.wants(key) or turn.now < instance.fenced_until
    ):
        instance = Instance(*key)

    before = turn.state.instance(key)
    if instance != before:
        kept = None if instance == Instance(*key) else instance
        turn.update(instances=put(turn.state.instances, key, kept))
        (turn.write if kept else turn.erase)(instance)
        move_in(turn, before, instance)

    for task in before.tasks:
        if all(task.id != each.id for each in instance.tasks):
            mark_answered(turn, task.id)
            pursue(turn, task.id, None, None)
    for task in instance.tasks:
        pursuit = pursuit_of(task, answered=turn.state.answered(task.id))
        pursue(turn, task.id, task.site.agent, pursuit)

    state = turn.state
    turn.wake(
        (Purpose.INSTANCE, *key),
        record and lifecycle.next_review(instance, record, state, turn.now),
    )
    roster = state.roster(instance.service)
    marked = roster.marked(instance.index, lifecycle.standing(instance, record, state, turn.now))
    if marked != roster:
        turn.update(
            rosters=put(state.rosters, instance.service, None if marked == _NOBODY else marked)
        )
        turn.unsettled.add(instance.service)


def _note_review(turn: Turn, proposed: Instance, reviewed: Instance) -> None:
    """Log the decisions that `review` took by itself."""
    for task in proposed.tasks:
        after = next((each for each in reviewed.tasks if each.id == task.id), None)
        if after is task:
            continue
        if after is None or after.phase is not task.phase:
            text = f"no longer waiting for the unreachable task on {task.site.hostname}"
            turn.note("write-off", reviewed.label, text, warning=True)
        elif after.doomed and not task.doomed:
            _note_kill(turn, reviewed, task, _why_killed(turn, proposed, reviewed, task))
        elif after.serving and not task.serving:
            turn.note("ready", reviewed.label, f"ready, having stayed up on {task.site.hostname}")


def _why_killed(turn: Turn, proposed: Instance, reviewed: Instance, task: Task) -> str:
    if not turn.state.wants(reviewed.key):
        return "the instance is no longer wanted"
    if reviewed.failures > proposed.failures:
        return reviewed.last_failure
    return "its successor is ready" if task is proposed.predecessor else "its version is superseded"


def _note_kill(turn: Turn, instance: Instance, task: Task, why: str) -> None:
    turn.note("kill", instance.label, f"killing its task on {task.site.hostname}: {why}")


def refresh(turn: Turn, service: str, indexes: Indexes) -> None:
    """Review instances whose service has changed."""
    turn.unsettled.add(service)
    for index in members(indexes):
        save(turn, turn.state.instance((service, index)))


def refresh_all(turn: Turn) -> None:
    turn.unsettled.update(turn.state.services)
    for key in sorted(turn.state.instances):
        save(turn, turn.state.instances[key])


def move_in(turn: Turn, before: Instance, after: Instance) -> None:
    """Keep the indexes of who is where."""
    old, new = _sites(before), _sites(after)
    if old == new:
        return
    peers, residents = turn.state.peers, turn.state.residents
    for site in old:
        peers = peers.remove(after.service, site)
        others = discard(residents.get(site.agent, Map()), after.key)
        residents = put(residents, site.agent, others or None)
    for site in new:
        peers = peers.add(after.service, site)
        residents = residents.set(site.agent, residents.get(site.agent, Map()).set(after.key, None))
    turn.update(peers=peers, residents=residents)


def _sites(instance: Instance) -> list[Site]:
    if instance.claim:
        return [instance.claim.site]
    return [task.site for task in instance.tasks if task.phase is not Phase.WRITTEN_OFF]


def mark_answered(turn: Turn, task_id: str) -> None:
    if task_id in turn.state.unanswered:
        turn.update(unanswered=turn.state.unanswered.delete(task_id))


def mark_unanswered(turn: Turn, task_id: str) -> None:
    turn.update(unanswered=turn.state.unanswered.set(task_id, None))


def pursue(turn: Turn, task_id: str, agent: str | None, pursuit: Pursuit | None) -> None:
    """Keep after a task in this way from now on. A kill goes out at once; a question can wait."""
    chase = turn.state.chases.get(task_id)
    if pursuit is (chase and chase.pursuit) or turn.state.link is not Link.SUBSCRIBED:
        return
    _schedule(turn, task_id, Chase(pursuit, agent, next_retry_s(0)) if pursuit else None)
    if pursuit is Pursuit.KILL:
        turn.calls.append(Kill(task_id, agent))


def chase_again(turn: Turn, task_id: str) -> None:
    chase = turn.state.chases[task_id]
    _schedule(turn, task_id, replace(chase, wait_s=next_retry_s(chase.wait_s)))
    if chase.pursuit is Pursuit.KILL:
        turn.calls.append(Kill(task_id, chase.agent))
    else:
        turn.questions.append((task_id, chase.agent))


def drop_chases(turn: Turn) -> None:
    for task_id in turn.state.chases:
        _schedule(turn, task_id, None)


def _schedule(turn: Turn, task_id: str, chase: Chase | None) -> None:
    turn.update(chases=put(turn.state.chases, task_id, chase))
    turn.wake((Purpose.CHASE, task_id), chase and turn.now + chase.wait_s)


def advance(turn: Turn, instance: Instance, why: str) -> None:
    """Kill the instance's task, so that it starts again on the current version."""
    version = turn.state.services[instance.service].current.version
    for task in instance.tasks:
        if not task.doomed:
            _note_kill(turn, instance, task, why)
    save(turn, lifecycle.sentence_all(lifecycle.on_version(instance, version), Fate.KILL))


def settle(turn: Turn) -> None:
    """Make the moves that need no offer, and note which services wait for one."""
    while turn.unsettled:
        services, turn.unsettled = sorted(turn.unsettled), set()
        for service in services:
            record = turn.state.services.get(service)
            moves = next_moves(record, turn.state.roster(service)) if record else Moves()
            for index in members(moves.advance):
                advance(turn, turn.state.instance((service, index)), "its turn in the rollout")
            if not moves.advance:
                _wait(turn, service, moves)


def _wait(turn: Turn, service: str, moves: Moves) -> None:
    waiting = turn.state.waiting.get(service)
    if not moves.need_offers:
        if waiting:
            turn.update(waiting=turn.state.waiting.delete(service))
        return
    old = waiting.moves if waiting else Moves()
    growth = moves.placements - old.placements
    if growth > 0 or moves.rehome & ~old.rehome or moves.seek & ~old.seek:
        turn.want_fresh_offers()
    if waiting is None or growth < 0:
        waiting = Waiting(moves, turn.now)
    turn.update(waiting=turn.state.waiting.set(service, replace(waiting, moves=moves)))
