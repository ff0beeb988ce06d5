"""A trace in the domain's words."""

from collections.abc import Iterable, Iterator

from stanchion.reconciliation.identity import Identity
from stanchion.scheduler.effects import Refusal
from stanchion.scheduler.events import Apply, Polled, Surveyed
from stanchion.scheduler.records import Instance, ServiceRecord, Write
from stanchion.values import calls, reports
from stanchion.values.base import Value
from stanchion.values.resources import Resources, total, units
from stanchion.values.services import version_of
from stanchion.volumes.release import Order
from stanchion_contracts.master import Ref
from stanchion_contracts.proof.invariants import Violation
from stanchion_contracts.proof.play import Move, Story
from stanchion_contracts.proof.world import MASTER_ID, World


class Trace(Value):
    """A line for each move, and the violation that they lead to, if any."""

    lines: tuple[str, ...]
    violation: Violation | None = None

    def __str__(self) -> str:
        steps = [f"{number:4}. {line}" for number, line in enumerate(self.lines, 1)]
        return "\n".join(steps + ([f"VIOLATION of {self.violation}"] if self.violation else []))


def narrate(world: World, moves: Iterable[Move]) -> Iterator[str]:
    """Play the moves again, and give a line for each."""
    for each in moves:
        play = each.play(world)
        world = play.world
        yield retell(play.story)


def retell(story: Story) -> str:
    line = "; ".join(str(words).format(*map(_say, values)) for words, *values in story)
    return line.replace(MASTER_ID, "framework")


def _say(thing: object) -> object:
    match thing:
        case Ref():
            return f"task {thing.id} on {thing.agent}"
        case Write(key, record):
            return f"deletes {key}" if record is None else f"stores {key}{_record(record)}"
        case Refusal(_, message):
            return repr(message)
        case reports.Status():
            health = {None: "", True: ", healthy,", False: ", unhealthy,"}[thing.healthy]
            source = "" if thing.uuid else " from the master"
            return f"{thing.state}{health} for {thing.task_id}{source}"
        case reports.Offers(offers):
            return "an offer of " + " and ".join(f"{o.id} {_amounts(o.resources)}" for o in offers)
        case calls.Accept(offer_ids, operations):
            return f"ACCEPT {', '.join(offer_ids)}: {', '.join(map(_operation, operations))}"
        case calls.Subscribe(_, framework_id):
            return f"SUBSCRIBE as {framework_id or 'a new framework'}"
        case calls.Acknowledge(task_id) | calls.Kill(task_id):
            return f"{type(thing).__name__.upper()} {task_id}"
        case calls.Decline(offer_ids):
            return f"DECLINE {', '.join(offer_ids)}"
        case calls.Reconcile(tasks):
            return f"RECONCILE {', '.join(task_id for task_id, _ in tasks) or 'everything'}"
        case Apply(services):
            return "APPLY " + ", ".join(f"{s.name} version {version_of(s)}" for s in services)
        case Surveyed(survey):
            return "no survey" if isinstance(survey, str) else "the survey"
        case Polled(service, _, readings):
            return f"for {service} the reading {readings[0]}"
        case Value():
            values = (getattr(thing, name) for name in thing.__struct_fields__)
            return " ".join(
                [type(thing).__name__.upper(), *(str(v) for v in values if v or v == 0)]
            )
    return thing


def _record(record: object) -> str:
    match record:
        case Instance():
            parts = [f"{task.id} {task.phase}, to {task.fate}" for task in record.tasks]
            for volume in record.claim.volumes if record.claim else ():
                parts.append(f"{volume.id} {'proven' if volume.proven else 'requested'}")
            return f" ({', '.join(parts) or 'no task'})"
        case ServiceRecord():
            return f" ({record.count} of version {record.current.version})"
        case Order():
            return f" (destroy {', '.join(record.volumes) or 'nothing'})"
        case Identity():
            return f" ({record.ending})" if record.ending else ""
    return f" ({record})"


def _operation(operation: calls.Operation) -> str:
    name = type(operation).__name__.upper()
    match operation:
        case calls.Launch(tasks):
            return f"{name} {' '.join(task.id for task in tasks)}"
        case calls.Create(volumes) | calls.Destroy(volumes):
            return f"{name} {' '.join(each.volume.id for each in volumes if each.volume)}"
    return name


def _amounts(resources: Resources) -> str:
    volumes = [each.volume.id for each in resources if each.volume]
    cpus = f"{units(total(resources, 'cpus'))} cpus"
    return f"({', '.join([cpus, *volumes])})"
