"""Operators' commands. A refused one changes nothing."""

from collections.abc import Iterable
from typing import assert_never

from msgspec.structs import replace

from stanchion.reconciliation.identity import Ending
from stanchion.reconciliation.tasks import Fate
from stanchion.scheduler import definitions, ledger, lifecycle, orders
from stanchion.scheduler.effects import Cause, Refusal
from stanchion.scheduler.events import (
    Apply,
    Command,
    DestroyVolumes,
    Remove,
    Replace,
    Restart,
    Scale,
    Uninstall,
)
from stanchion.scheduler.records import Instance, ServiceRecord
from stanchion.scheduler.roster import members
from stanchion.scheduler.state import Link
from stanchion.scheduler.turn import Turn
from stanchion.validation.services import INSTANCES_MAX
from stanchion.volumes.release import Order


def obey(turn: Turn, command: Command) -> Refusal | None:
    identity = turn.state.identity
    if identity is None or turn.state.link is Link.HALTED:
        return Refusal(Cause.NOT_READY, "the scheduler has not started, or has stopped")
    if identity.ending and not isinstance(command, Uninstall):
        return Refusal(Cause.CONFLICT, "the framework is being uninstalled")
    match command:
        case Apply():
            return definitions.apply(turn, command.services)
        case DestroyVolumes():
            return _destroy(turn, set(command.volumes))
        case Uninstall():
            refusal = _uninstall(turn, set(command.volumes))
            ending = Ending.UNINSTALLING_BY_FORCE if command.force else Ending.UNINSTALLING
            marked = replace(identity, ending=ending)
            turn.write(marked)
            turn.update(identity=marked)
            return refusal

    record = turn.state.services.get(command.service)
    # Replacing is how an operator stops waiting for a removed service's unreachable task.
    if record is None or (record.removed and not isinstance(command, Replace)):
        return Refusal(Cause.NOT_FOUND, f"there is no service {command.service!r}")
    match command:
        case Scale():
            return _scale(turn, record, command.count)
        case Restart():
            return _restart(turn, command)
        case Replace():
            return _replace(turn, command)
        case Remove():
            _remove(turn, record)
            return None
    assert_never(command)


def _scale(turn: Turn, record: ServiceRecord, count: int) -> Refusal | None:
    name = record.definition.name
    if not 0 <= count <= INSTANCES_MAX:
        return Refusal(Cause.INVALID, f"count: {count} is not between 0 and {INSTANCES_MAX}")
    if record.autoscaling:
        return Refusal(
            Cause.CONFLICT, f"{name} is autoscaled; pause it or change its bounds instead"
        )
    turn.note("scale", name, f"{record.count} -> {count}: an operator asked")
    definitions.store_service(turn, replace(record, count=count))
    return None


def _restart(turn: Turn, command: Restart) -> Refusal | None:
    service, index = command.service, command.index
    if index is None:
        turn.note("restart", service, "rolling through its instances: an operator asked")
        for each in members(turn.state.roster(service).known):
            instance = replace(turn.state.instances[service, each], retry_at=0.0)
            ledger.save(turn, lifecycle.sentence_all(instance, Fate.RETIRE))
    elif index >= 0 and turn.state.wants((service, index)):
        instance = replace(turn.state.instance((service, index)), retry_at=0.0)
        ledger.advance(turn, instance, "an operator asked")
    else:
        return Refusal(Cause.NOT_FOUND, f"{service} has no instance {index}")
    return None


def _replace(turn: Turn, command: Replace) -> Refusal | None:
    instance = turn.state.instances.get((command.service, command.index))
    if instance is None:
        message = f"{command.service} has no instance {command.index} with a task or a volume"
        return Refusal(Cause.NOT_FOUND, message)
    if _volumes(instance) != set(command.volumes):
        volumes = _listed(_volumes(instance)) or "none"
        return Refusal(Cause.CONFLICT, f"the volumes of {instance.label} are now: {volumes}")
    turn.note("replace", instance.label, "giving up its task and volumes: an operator asked")
    orders.give_up(turn, instance, destroy=True)
    return None


def _remove(turn: Turn, record: ServiceRecord) -> None:
    turn.note("remove", record.definition.name, "stopping its tasks: an operator asked")
    definitions.store_service(turn, replace(record, count=0, removed=True, defined_at=turn.now))


def _destroy(turn: Turn, doomed: set[str]) -> Refusal | None:
    state = turn.state
    holders = [i for i in state.instances.values() if not doomed.isdisjoint(_volumes(i))]
    holders.sort(key=lambda instance: instance.key)
    for instance in holders:
        if state.wants(instance.key) or (instance.task and not instance.task.doomed):
            message = f"{instance.label} still uses its volumes; scale down, remove or replace it"
            return Refusal(Cause.CONFLICT, message)
        if others := _volumes(instance) - doomed:
            message = f"the volumes of {instance.label} go together; name {_listed(others)} too"
            return Refusal(Cause.CONFLICT, message)
    orphans = {i: orphan for group in state.orphans.values() for i, orphan in group.items()}
    ordered = {volume for order in state.orders.values() for volume in order.volumes}
    if unknown := doomed.difference(orphans, ordered, *map(_volumes, holders)):
        return Refusal(Cause.NOT_FOUND, f"not known as a volume of ours: {_listed(unknown)}")

    for instance in holders:
        orders.give_up(turn, instance, destroy=True)
    for volume in sorted(doomed - ordered):
        turn.note("destroy", volume, "to be destroyed: an operator asked")
        if orphan := orphans.get(volume):
            orders.place_order(turn, Order(orphan.claim, orphan.site, (volume,)))
    return None


def _uninstall(turn: Turn, doomed: set[str]) -> Refusal | None:
    if unnamed := set[str]().union(*map(_volumes, turn.state.instances.values())) - doomed:
        return Refusal(Cause.CONFLICT, f"uninstalling would also destroy {_listed(unnamed)}")
    for name in sorted(turn.state.services):
        if not turn.state.services[name].removed:
            _remove(turn, turn.state.services[name])
    for key in sorted(turn.state.instances):
        orders.give_up(turn, turn.state.instance(key), destroy=True)
    orders.survey_within(turn, orders.SURVEY_SOON_S)
    return _destroy(turn, doomed)


def _volumes(instance: Instance) -> set[str]:
    return {volume.id for volume in instance.claim.volumes} if instance.claim else set()


def _listed(volumes: Iterable[str]) -> str:
    return ", ".join(sorted(volumes))
