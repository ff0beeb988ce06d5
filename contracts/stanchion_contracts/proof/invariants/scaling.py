"""How many instances are wanted, and who may change that."""

from collections.abc import Iterator

from stanchion.scheduler.events import Apply, Command, Polled, Remove, Replace, Scale, Uninstall
from stanchion.scheduler.records import ServiceRecord
from stanchion_contracts.proof.happenings import Decided


def an_order_is_stored_before_it_is_confirmed(decided: Decided) -> Iterator[str]:
    world = decided.after
    match decided.event if decided.complete else None:
        case Apply(services):
            records = (world.service(service.name) for service in services)
            stored = tuple(record and record.definition for record in records) == services
        case Scale(service, count):
            stored = bool((record := world.service(service)) and record.count == count)
        case Remove(service):
            stored = not world.wants((service, 0))
        case Replace(volumes=volumes) | Uninstall(volumes):
            stored = {each for order in world.orders() for each in order.volumes} >= set(volumes)
        case _:
            return
    if not stored:
        yield "the operator is told that it is done, and the store does not show it"


def a_service_changes_only_when_asked(decided: Decided) -> Iterator[str]:
    if isinstance(decided.event, Command | Polled) or decided.after.history.uninstalling:
        return
    for write in decided.writes:
        kind, _, name = write.key.partition("/")
        old = decided.before.service(name) if kind == "services" else None
        if old and _essence(old) != _essence(decided.after.service(name)):
            yield f"{name} is changed, though nobody asked"


def unknown_is_not_zero(decided: Decided) -> Iterator[str]:
    if not (isinstance(decided.event, Polled) and decided.channel):
        return
    name, world = decided.event.service, decided.after
    old, new = decided.before.service(name), world.service(name)
    if not (old and new and new.autoscaling) or old.count == new.count:
        return
    if not decided.channel.monitored:
        yield f"{name} goes from {old.count} to {new.count} on a failed poll"
    elif not new.count and not decided.channel.backlog:
        quiet_s = world.now - world.history.quiet_since.get(name, world.now)
        if quiet_s < new.autoscaling.cooldown_s:
            yield f"{name} goes idle after only {quiet_s:g} s of known quiet"


def a_backlog_keeps_a_worker(decided: Decided) -> Iterator[str]:
    channel = decided.channel
    if isinstance(decided.event, Polled) and channel and channel.monitored and channel.backlog:
        record = decided.after.service(decided.event.service)
        if decided.complete and record and record.autoscaling and not record.count:
            yield f"{decided.event.service} has no worker for {channel.backlog} messages"


def _essence(record: ServiceRecord | None) -> object:
    return record and (record.definition, record.count, record.removed)
