"""Bugs that other schedulers have had, or this one, and how to put each back into the core.

Each takes pytest's `monkeypatch`. Its docstring says where it was reported, if it was.
"""

import pytest
from immutables import Map
from msgspec.structs import replace

from stanchion.reconciliation import tasks
from stanchion.reconciliation.identity import AfterRejection
from stanchion.reconciliation.pursuit import Pursuit, Stray
from stanchion.reconciliation.tasks import Phase
from stanchion.scaling import stan
from stanchion.scaling.readings import Backlog, Unknown
from stanchion.scheduler import (
    autoscaling,
    commands,
    launching,
    ledger,
    lifecycle,
    orders,
    startup,
    statuses,
    subscription,
)
from stanchion.scheduler.records import Instance, Write
from stanchion.scheduler.state import Flow
from stanchion.scheduler.turn import Turn
from stanchion.values.reports import TaskState
from stanchion.volumes import release
from stanchion.volumes.claims import CLAIM_LABEL
from stanchion.volumes.release import Order
from stanchion_contracts.proof.bounds import Bounds
from stanchion_contracts.proof.faults import Fault
from stanchion_contracts.proof.scenes import SCENES

BUGS = []


def caught(scene, bounds, *faults, by):
    """Where the checker finds the bug, and by which invariant. Naming faults only saves time."""
    (found,) = (each for each in SCENES if each.name == scene)
    narrowed = replace(found, faults=faults or found.faults)

    def register(bug):
        BUGS.append(pytest.param(bug, narrowed, Bounds.parse(bounds), by, id=bug.__name__))
        return bug

    return register


def around(patch, owner, name):
    """Replace a function with one that is given the original first."""
    original = getattr(owner, name)
    return lambda new: patch.setattr(owner, name, lambda *a, **k: new(original, *a, **k))


def nothing(*_, **__):
    return None


@caught("stateless", "0/0/0", by="the_framework_id_is_kept")
def the_framework_id_is_stored_as_a_java_object(patch):
    """mesos-starter, 2016."""

    @around(patch, Write, "encode")
    def _(encode, write):
        key, value = encode(write)
        return key, (b"\xac\xed\x00\x05t" + value if key == "framework-id" and value else value)


@caught("stateless", "2/0/0", Fault.CRASH, Fault.NEW_ID, by="it_converges")
def stored_tasks_are_never_reconciled(patch):
    """mesos-starter, 2016."""

    @around(patch, subscription, "on_subscribed")
    def _(on_subscribed, turn, framework_id):
        on_subscribed(turn, framework_id)
        turn.questions.clear()
        turn.update(unanswered=Map())
        ledger.refresh_all(turn)


@caught("stateful", "1/0/0", Fault.CRASH, by="a_task_is_replaced_only_once_mesos_has_answered")
def a_staging_task_is_replaced_after_a_crash(patch):
    """dcos-cassandra-service, 2016."""

    @around(patch, statuses, "_record")
    def _(record, turn, instance, task, name, status):
        if status.state is TaskState.STAGING:
            ledger.save(turn, replace(instance, task=None))
        else:
            record(turn, instance, task, name, status)


@caught("stateless", "1/0/0", Fault.PARTITION, by="no_live_task_is_ignored")
def an_unrecorded_task_is_ignored(patch):
    """dcos-cassandra-service, 2016."""
    patch.setattr(statuses, "judge_stray", lambda *_, **__: Stray.NOTHING)


@caught("autoscaled", "0/3/0", by="a_backlog_keeps_a_worker")
def lag_is_a_count_minus_a_sequence_number(patch):
    """KEDA 1.0."""

    @around(patch, stan, "stan_backlog")
    def _(backlog, channel, **group):
        return backlog(replace(channel, last_seq=channel.msgs), **group)


@caught("autoscaled", "0/0/0", by="a_backlog_keeps_a_worker")
def a_channel_with_no_subscription_wakes_nobody(patch):
    """KEDA 1.0."""

    @around(patch, stan, "stan_backlog")
    def _(backlog, channel, **group):
        return backlog(channel, **group) if channel.subscriptions else Backlog(0)


@caught("stateful", "1/0/0", Fault.PARTITION, by="a_claim_moves_only_if_it_was_never_used")
def a_lost_task_is_given_a_new_volume(patch):
    """Marathon 4603."""

    @around(patch, statuses, "_record")
    def _(record, turn, instance, task, name, status):
        if status.state is TaskState.UNREACHABLE:
            ledger.save(turn, replace(instance, task=None, claim=None))
        else:
            record(turn, instance, task, name, status)


@caught("operated-volume", "1/1/0", Fault.PARTITION, by="a_claim_moves_only_if_it_was_never_used")
def killing_a_lost_task_drops_its_claim(patch):
    """Marathon 5207."""

    @around(patch, commands, "_restart")
    def _(restart, turn, command):
        instance = turn.state.instance((command.service, command.index))
        if instance.task and instance.task.phase is Phase.UNREACHABLE:
            return orders.give_up(turn, instance, destroy=True)
        return restart(turn, command)


@caught("stateful", "1/0/0", Fault.STORE, by="an_empty_store_is_vetted")
def an_empty_store_is_a_clean_slate(patch):
    """dcos-commons 679."""
    patch.setattr(startup, "our_tasks", nothing)
    patch.setattr(startup, "our_volumes", nothing)


@caught("operated-volume", "2/1/0", Fault.STORE, Fault.PARTITION, by="only_an_order_destroys")
def a_volume_with_no_record_is_destroyed(patch):
    """dcos-commons 679."""

    @around(patch, orders, "notice")
    def _(notice, turn, claim, resources, site):
        notice(turn, claim, resources, site)
        for orphan in [each for group in turn.state.orphans.values() for each in group.values()]:
            orders.place_order(turn, Order(orphan.claim, site, (orphan.id,)))


@caught("shared-role", "0/0/0", by="what_is_not_ours_is_left_alone")
def another_frameworks_reservations_are_cleaned_up(patch):
    """dcos-commons 2363."""

    def claim_behind(resource, _owner):
        return dict(resource.reservations[-1].labels or ()).get(CLAIM_LABEL)

    patch.setattr(release, "claim_behind", claim_behind)


@caught("stateful", "1/0/0", Fault.CREATE, by="it_converges")
def a_volume_is_taken_for_made_once_it_is_asked_for(patch):
    """dcos-cassandra-service 214."""

    @around(patch, launching, "reserve_and_create")
    def _(reserve_and_create, *arguments):
        match = reserve_and_create(*arguments)
        volumes = tuple(replace(volume, proven=True) for volume in match.claim.volumes)
        return replace(match, claim=replace(match.claim, volumes=volumes))


@caught("operated-volume", "1/1/0", Fault.NEW_ID, by="it_converges")
def a_volume_is_sought_by_its_agent_id(patch):
    """Marathon 5284."""

    @around(patch, launching, "_rehome")
    def _(rehome, turn, answer, key):
        claim = turn.state.instance(key).claim
        if claim and claim.site.agent == answer.pool.site.agent:
            rehome(turn, answer, key)


@caught("operated-volume", "1/1/0", Fault.LOST, by="it_converges")
def a_kill_is_sent_only_once(patch):
    """Marathon 5155."""

    @around(patch, ledger, "chase_again")
    def _(chase_again, turn, task_id):
        if turn.state.chases[task_id].pursuit is not Pursuit.KILL:
            chase_again(turn, task_id)


@caught("operated-volume", "1/1/0", by="an_order_stands_until_it_is_done")
def an_order_is_dropped_before_it_is_done(patch):
    """Marathon 5155."""
    patch.setattr(orders, "is_fulfilled", lambda *_: True)


@caught("stateless", "0/1/0", by="it_converges")
def new_work_does_not_end_a_suppression(patch):
    """mesos/storm 229."""

    @around(patch, subscription, "steer")
    def _(steer, turn):
        if turn.state.flow is not Flow.SUPPRESSED:
            steer(turn)


@caught("stateless", "1/0/0", Fault.TIMEOUT, by="it_converges")
def a_removed_framework_idles(patch):
    """dcos-kafka-service 197."""
    patch.setattr(subscription, "_start_again", nothing)


@caught("stateless", "2/0/0", Fault.LOST, Fault.DEPOSED, by="the_framework_id_is_kept")
def any_error_clears_the_framework_id(patch):
    patch.setattr(subscription, "judge_rejection", lambda *_: AfterRejection.START_AGAIN)


@caught("stateful", "1/0/0", Fault.TIMEOUT, by="a_volume_has_one_live_task")
def a_removed_frameworks_volume_is_reused_at_once(patch):
    patch.setattr(lifecycle, "DEATH_MARGIN_S", -10.0)


@caught("stateless", "0/0/0", by="a_launch_is_recorded_first")
def tasks_are_tracked_only_in_memory(patch):
    """Chronos 411."""

    @around(patch, Turn, "write")
    def _(write, turn, record):
        if not isinstance(record, Instance):
            write(turn, record)


@caught("stateless", "1/0/0", Fault.CRASH, by="a_task_id_is_new_and_names_its_instance")
def a_task_id_is_used_again_in_the_next_term(patch):
    @around(patch, Turn, "mint")
    def _(mint, turn):
        return mint(turn).partition("-")[2]


@caught("stateless", "1/0/0", Fault.LOST, by="it_converges")
def an_unanswered_question_is_not_asked_again(patch):
    """mesos/kafka 306."""

    @around(patch, ledger, "chase_again")
    def _(chase_again, turn, task_id):
        if turn.state.chases[task_id].pursuit is not Pursuit.ASK:
            chase_again(turn, task_id)


@caught(
    "single-copy", "1/0/0", Fault.PARTITION, by="a_task_is_replaced_only_once_mesos_has_answered"
)
def a_lost_task_is_taken_for_dead(patch):
    """Toil 1553."""
    patch.setitem(tasks.REPORTED_PHASE, TaskState.UNREACHABLE, Phase.ENDED)


@caught("stateless", "1/1/0", Fault.PARTITION, by="it_converges")
def a_kill_that_cannot_be_confirmed_is_waited_for(patch):
    """Marathon 4039."""

    @around(patch, lifecycle, "_deadline")
    def _(deadline, task, *rest):
        return None if task.doomed else deadline(task, *rest)


@caught("stateless", "1/0/0", Fault.LOST, by="it_converges")
def a_lost_connection_goes_unnoticed(patch):
    """Marathon 4512."""
    patch.setattr(subscription, "on_disconnected", nothing)


@caught("update", "0/1/0", by="an_update_keeps_its_floor")
def a_new_task_counts_as_healthy_before_its_check(patch):
    """Marathon 2688."""

    @around(patch, launching, "new_task")
    def _(new_task, *arguments):
        return replace(new_task(*arguments), healthy=True)


@caught("stateless", "0/1/0", by="an_unchecked_successor_stays_up_first")
def a_task_with_no_check_is_trusted_at_once(patch):
    patch.setattr(lifecycle, "needs_trial", nothing)


@caught("autoscaled", "0/2/0", by="unknown_is_not_zero")
def a_failed_poll_reads_as_an_empty_queue(patch):
    """KEDA 1850."""

    @around(patch, autoscaling, "decide_replicas")
    def _(decide, policy, readings, *rest):
        return decide(
            policy, [Backlog(0) if isinstance(r, Unknown) else r for r in readings], *rest
        )


@caught("autoscaled", "0/1/0", by="a_backlog_keeps_a_worker")
def unacknowledged_messages_are_not_counted(patch):
    """KEDA 3787."""

    @around(patch, stan, "stan_backlog")
    def _(backlog, channel, **group):
        members = tuple(replace(member, pending_count=0) for member in channel.subscriptions)
        return backlog(replace(channel, subscriptions=members), **group)
