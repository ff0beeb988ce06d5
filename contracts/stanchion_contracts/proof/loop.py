"""The moves of the scheduler processes, which follow the loop's protocol around the real core."""

from functools import partial

from immutables import Map
from msgspec.structs import replace
from returns.pipeline import is_successful

from stanchion.scheduler import recovery, subscription
from stanchion.scheduler import step as core
from stanchion.scheduler.effects import Cause, Decision, Look
from stanchion.scheduler.events import Command, Event, Polled, Surveyed, Tick
from stanchion.scheduler.records import Write, decode_records
from stanchion.scheduler.state import Files
from stanchion.scheduler.turn import put
from stanchion.values.calls import Accept, Call, Framework, Launch, Subscribe, Teardown
from stanchion.values.reports import Disconnected, Rejected
from stanchion_contracts import master
from stanchion_contracts.proof import history
from stanchion_contracts.proof.happenings import Arrived, Decided
from stanchion_contracts.proof.invariants import Violation
from stanchion_contracts.proof.play import Play
from stanchion_contracts.proof.queues import Channel
from stanchion_contracts.proof.world import FRAMEWORK, Answer, Leader, Straggler, World

_SERIALISED = b"\xac\xed\x00\x05sr\x00\x13com.google.protobuf\n"
_BROKEN = Disconnected("the connection broke")
_TICK = Tick()


def elect(play: Play) -> None:
    world = play.world
    play.tell("a scheduler wins the election")
    if decision := _start(world, FRAMEWORK):
        play.update(terms=world.terms + 1, leader=Leader(decision.state))
        _carry_out(play, None, decision)
        play.update(last_subscribed_at=None)
    elif world.store.get("framework-id", b"").startswith(_SERIALISED):
        play.update(refusing=Cause.NEEDS_RECOVERY)
    else:
        play.violation = Violation(1, "the_store_stays_readable", "it cannot read the store")


def start_with_another_role(play: Play) -> None:
    play.tell("a scheduler is started with another role")
    decision = _start(play.world, replace(FRAMEWORK, role="other"))
    if decision and (decision.writes or decision.calls or not decision.halt):
        play.violation = Violation(2, "a_changed_role_is_refused", "it goes ahead")


def hear(play: Play) -> None:
    report, inbox = play.leader.inbox[0], play.leader.inbox[1:]
    if isinstance(report, Rejected | Disconnected):
        play.update_leader(stream=None, inbox=(), outbox=())
    else:
        play.update_leader(inbox=inbox)
    play.tell("the scheduler hears {}", report)
    _step(play, report)


def tick(play: Play) -> None:
    play.tell("the scheduler's alarm rings")
    _step(play, _TICK)


def command(play: Play, order: Command) -> None:
    play.tell("an operator orders {}", order)
    _step(play, order)


def look_up(play: Play) -> None:
    """The oldest request is carried out. Its answer has yet to reach the scheduler."""
    request, world = play.leader.requests[0], play.world
    if isinstance(request, Look):
        play.tell("the cluster is surveyed")
        answer = Answer(Surveyed(master.survey(world.cluster), request.orders))
        if world.identity is None:
            play.update(history=history.after_surveying_for_a_lost_store(world))
    else:
        play.tell("the queue of {} is read", request.service)
        channel = world.channels[request.service]
        answer = Answer(Polled(request.service, request.triggers, (channel.read(),)), channel)
    play.update_leader(requests=play.leader.requests[1:], answers=(*play.leader.answers, answer))


def fail_survey(play: Play) -> None:
    request, answers = play.leader.requests[0], play.leader.answers
    play.tell("the survey fails")
    answer = Answer(Surveyed("no answer", request.orders if isinstance(request, Look) else ()))
    play.update_leader(requests=play.leader.requests[1:], answers=(*answers, answer))


def learn(play: Play) -> None:
    answer = play.leader.answers[0]
    play.update_leader(answers=play.leader.answers[1:])
    play.tell("the scheduler gets {}", answer.event)
    _step(play, answer.event, answer.channel)


def send(play: Play) -> None:
    leader = play.leader
    call = leader.outbox[0]
    if isinstance(call, Subscribe):
        play.update_leader(outbox=leader.outbox[1:], inbox=(), stream=_new_stream(play.world))
    else:
        play.update_leader(outbox=leader.outbox[1:])
    play.tell("the scheduler sends {}", call)
    if not _arrive(play, play.leader.stream, call):
        play.update_leader(inbox=(_BROKEN,), outbox=(), stream=None)


def lose_call(play: Play) -> None:
    call = play.leader.outbox[0]
    play.tell("the scheduler sends {}; Mesos answers with success, and loses it", call)
    play.update_leader(outbox=play.leader.outbox[1:])
    for offer_id in call.offer_ids if isinstance(call, Accept) else ():
        play.take(master.rescind_offer(play.world.cluster, offer_id))


def straggle(play: Play, position: int) -> None:
    stragglers = play.world.stragglers
    late = stragglers[position]
    call = late.calls[0]
    play.tell("Mesos gets a late {}", call)
    stream = _new_stream(play.world) if isinstance(call, Subscribe) else late.stream
    more = _arrive(play, stream, call) and late.calls[1:]
    rest = (Straggler(stream, more),) if more else ()
    play.update(stragglers=stragglers[:position] + rest + stragglers[position + 1 :])


def cut(play: Play, call_survives: bool) -> None:
    """What was under way is lost, in both directions, unless the first call is merely late."""
    leader = play.leader
    play.tell("the connection to Mesos breaks")
    if call_survives:
        _let_escape(play, leader.outbox[:1])
    play.update_leader(inbox=(_BROKEN,), outbox=(), stream=None)


def crash(play: Play) -> None:
    play.tell("the scheduler crashes")
    play.update(leader=None)


def depose(play: Play) -> None:
    """Leadership is lost just after it was confirmed. The same process may win it again."""
    leader = play.leader
    play.tell("the scheduler loses its leadership")
    _let_escape(play, leader.outbox)
    last = subscription.last_subscribed(leader.state, play.world.now)
    play.update(leader=None, last_subscribed_at=last)


def lose_store(play: Play) -> None:
    """The operator starts again from files that hold the latest definitions."""
    play.tell("the store is lost, and every scheduler stops")
    play.update(files=tuple(each.definition for each in play.world.services()) or play.world.files)
    past = history.after_losing_the_store(play.world)
    play.update(store=Map(), leader=None, stragglers=(), refusing=None, history=past)


def damage_framework_id(play: Play) -> None:
    play.tell("the stored framework ID becomes a serialised object, and the scheduler restarts")
    store = play.world.store
    play.update(store=store.set("framework-id", _SERIALISED + store["framework-id"]), leader=None)


def recover(play: Play) -> None:
    """Where `recover` asks, the operator chooses the newest framework and the right volumes."""
    world = play.world
    survey = master.survey(world.cluster)
    play.tell("an operator runs `stanchion recover`")
    attempt = partial(recovery.recover, dict(world.store), survey, FRAMEWORK, world.now)
    result = attempt()
    if not is_successful(result) and result.failure().cause is Cause.CONFLICT:
        busy = [task.framework_id for task in survey.tasks]
        result = attempt(framework_id=max(busy, default=None), keep=_volumes_to_keep(world))
    if not is_successful(result):
        play.violation = Violation(8, "recovery_succeeds", result.failure().message)
        return
    if world.identity is None:
        play.update(history=history.after_surveying_for_a_lost_store(world))
    _commit(play, result.unwrap().writes)
    if world.identity and world.identity != play.world.identity:  # The stop mark is cleared.
        play.update(history=replace(world.history, torn_down=False, uninstalling=False))
    play.update(refusing=None, last_subscribed_at=None)


def _volumes_to_keep(world: World) -> list[str]:
    written = {volume for held in world.history.data.values() for volume in held}
    by_instance: dict[str, list[str]] = {}
    for volume in recovery.our_volumes(master.survey(world.cluster), FRAMEWORK.name):
        by_instance.setdefault(volume.rsplit(".", 2)[0], []).append(volume)
    valued = written - world.history.condemned
    return [max(ids, key=lambda v: (v in valued, v)) for ids in by_instance.values()]


def _start(world: World, framework: Framework) -> Decision | None:
    records = decode_records(dict(world.store))
    if not is_successful(records):
        return None
    entropy = f"t{world.terms + 1}"
    files = Files(world.files)
    return core.start(
        records.unwrap(), framework, files, world.now, entropy, world.last_subscribed_at
    )


def _step(play: Play, event: Event, channel: Channel | None = None) -> None:
    _carry_out(play, event, core.step(play.leader.state, event, play.world.now), channel)


def _carry_out(
    play: Play, event: Event | None, decision: Decision, channel: Channel | None = None
) -> None:
    before, leader = play.world, play.leader
    play.events += 1
    writes = _commit(play, decision.writes)
    crashed = len(writes) < len(decision.writes)
    calls, halt = ((), None) if crashed else (decision.calls, decision.halt)
    if decision.refusal or halt:
        play.tell("it says: {}", decision.refusal or halt)
    # Having stored its stop mark, it is followed by a scheduler that must heed the mark.
    if halt and (event is None or isinstance(event, Surveyed)):
        play.update(refusing=halt.cause)
    outbox, requests = leader.outbox + calls, leader.requests + decision.requests
    leader = replace(leader, state=decision.state, outbox=outbox, requests=requests)
    past = before.history if decision.refusal else history.after_hearing(before, event)
    play.update(leader=None if crashed or halt else leader, history=past)

    after = play.world
    keys = {_key(write.key) for write in writes}
    changes = tuple((before.instance(k), after.instance(k)) for k in sorted(filter(None, keys)))
    operations = tuple(op for call in calls if isinstance(call, Accept) for op in call.operations)
    launches = tuple(task for op in operations if isinstance(op, Launch) for task in op.tasks)
    complete = not (crashed or decision.refusal)
    decided = Decided(
        before, after, event, writes, calls, halt, complete, channel, changes, operations, launches
    )
    play.judge(decided)
    if (past := history.after_deciding(decided)) is not after.history:
        play.update(history=past)


def _key(stored_key: str) -> tuple[str, int] | None:
    kind, _, rest = stored_key.partition("/")
    service, _, index = rest.rpartition("/")
    return (service, int(index)) if kind == "instances" else None


def _commit(play: Play, writes: tuple[Write, ...]) -> tuple[Write, ...]:
    if not writes:
        return writes
    play.writes = len(writes)
    landed, store = writes[: play.crash_after], play.world.store
    for write in landed:
        key, value = write.encode()
        play.tell("it {}", write)
        store = put(store, key, value)
    if len(landed) < len(writes):
        play.tell("it crashes with {} of {} writes made", len(landed), len(writes))
    play.update(store=store)
    return landed


def _arrive(play: Play, stream: str | None, call: Subscribe | Call) -> bool:
    world = play.world
    if stream is None:
        return False
    if isinstance(call, Subscribe):
        step = master.subscribe(world.cluster, stream, call)
    else:
        step = master.call(world.cluster, stream, call)
    if step.refused:
        play.tell("Mesos refuses it")
        return False
    play.judge(Arrived(world, call))
    if isinstance(call, Teardown) and (framework := world.cluster.subscriber(stream)):
        play.update(history=history.after_removal(world, framework.id))
    play.take(step)
    return True


def _let_escape(play: Play, calls: tuple[Subscribe | Call, ...]) -> None:
    if calls:
        play.tell("{} of its calls are still on their way", len(calls))
        play.update(stragglers=(*play.world.stragglers, Straggler(play.leader.stream, calls)))


def _new_stream(world: World) -> str:
    """The first name that nothing still uses, so that equal situations make equal states."""
    used = {each.stream for each in (*world.cluster.frameworks.values(), *world.stragglers)}
    used.add(world.leader and world.leader.stream)
    return next(name for n in range(len(used) + 1) if (name := f"s{n}") not in used)
