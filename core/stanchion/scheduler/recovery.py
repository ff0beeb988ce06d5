"""Rebuilding a lost or damaged store from what Mesos knows, so that nothing restarts."""

from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace
from returns.pipeline import is_successful
from returns.result import Failure, Result, Success

from stanchion.reconciliation.identity import Ending, Identity, check_identity, read_framework_id
from stanchion.reconciliation.tasks import ALIVE, Fate, Task, observe, sentence
from stanchion.scheduler import lifecycle
from stanchion.scheduler.effects import Cause, Refusal
from stanchion.scheduler.records import (
    FRAMEWORK_ID_KEY,
    Instance,
    Record,
    ServiceRecord,
    Write,
    decode_records,
    key_of,
)
from stanchion.values.base import Value
from stanchion.values.calls import Framework
from stanchion.values.names import Key, claimant, parse_task_id
from stanchion.values.offers import Site
from stanchion.values.resources import Resource, Resources, total
from stanchion.values.survey import Survey, SurveyedTask
from stanchion.values.words import counted
from stanchion.volumes.claims import Claim, ClaimedVolume, claim_behind
from stanchion.volumes.release import Order

UNKNOWN_VERSION = "recovered"


class Recovery(Value):
    framework_id: str | None
    writes: tuple[Write, ...]
    """Only what is missing or damaged. The identity is last, so half a recovery does not start."""


class Found(Value):
    claim: str
    site: Site
    volume: Resource


def our_tasks(survey: Survey, name: str) -> list[SurveyedTask]:
    namesakes = {framework.id for framework in survey.frameworks if framework.name == name}
    return [task for task in survey.tasks if task.framework_id in namesakes]


def our_volumes(survey: Survey, name: str) -> dict[str, Found]:
    """By persistence ID. An unreachable agent's are known only from its tasks."""
    holdings = [(_site_of(task, {}), task.resources) for task in survey.tasks]
    holdings += [(agent.site, agent.total) for agent in survey.agents]
    return {
        resource.volume.id: Found(claim, site, resource)
        for site, resources in holdings
        for resource in resources
        if resource.volume and (claim := claim_behind(resource, name))
    }


def recover(
    stored: Mapping[str, bytes],
    survey: Survey,
    framework: Framework,
    now: float,
    *,
    framework_id: str | None = None,
    keep: Collection[str] = (),
) -> Result[Recovery, Refusal]:
    """The writes that bring a store in line with Mesos, and clear a stop mark.

    Where Mesos leaves a choice, `framework_id` picks the framework, and `keep` names a volume that
    its instance is to have.
    """
    decoded = decode_records({key: data for key, data in stored.items() if key != FRAMEWORK_ID_KEY})
    if not is_successful(decoded):
        damage = "\n".join(map(str, decoded.failure()))
        return Failure(Refusal(Cause.INVALID, f"{damage}\nDelete what is damaged, then recover"))
    if survey.returning_agents:
        message = f"Mesos still awaits {counted(survey.returning_agents, 'agent')} after a failover"
        return Failure(Refusal(Cause.NOT_READY, message))
    records = decoded.unwrap()
    identity = next((record for record in records if isinstance(record, Identity)), None)
    try:
        chosen = _choose_id(stored.get(FRAMEWORK_ID_KEY), survey, framework.name, framework_id)
        _check_identity(identity, survey, framework, chosen)
        same_id = (chosen and chosen.encode()) == stored.get(FRAMEWORK_ID_KEY)
        instances = list(_instances(records, survey, framework.name, chosen, same_id, keep, now))
    except _Undecidable as doubt:
        return Failure(Refusal(Cause.CONFLICT, str(doubt)))

    writes = [Write(key_of(instance), instance) for instance in instances]
    if not same_id:
        writes.append(Write(FRAMEWORK_ID_KEY, chosen))
    if identity is None or identity.ending is Ending.STOPPED:
        identity = Identity(framework.name, framework.role, framework.principal)
        writes.append(Write(key_of(identity), identity))
    return Success(Recovery(chosen, tuple(writes)))


class _Undecidable(Exception):
    """Ends `recover` early. It never leaves this module."""


def _choose_id(stored: bytes | None, survey: Survey, name: str, given: str | None) -> str | None:
    if given:
        if all(framework.id != given for framework in survey.frameworks):
            raise _Undecidable(f"Mesos knows no framework {given}")
        return given
    read = read_framework_id(stored or b"")
    remembered = read.unwrap() if is_successful(read) else read.failure().found_inside
    running = sorted({task.framework_id for task in our_tasks(survey, name)})
    if remembered in running or not running:
        return remembered
    if len(running) > 1:
        raise _Undecidable(f"{' and '.join(running)} all have tasks; choose with --framework-id")
    return running[0]


def _check_identity(
    stored: Identity | None, survey: Survey, framework: Framework, chosen: str | None
) -> None:
    """A role or principal other than the one in use would never be offered the volumes."""
    seen = [stored] if stored else []
    seen += [
        Identity(f.name, f.roles[0], f.principal)
        for f in survey.frameworks
        if f.id == chosen and f.roles
    ]
    for found in our_volumes(survey, framework.name).values():
        if (owner := found.volume.reservations[-1]).labels:
            seen.append(Identity(framework.name, owner.role, owner.principal))
    for identity in seen:
        if not is_successful(checked := check_identity(identity, framework)):
            raise _Undecidable(", and ".join(map(str, checked.failure())))


def _instances(
    records: tuple[Record, ...],
    survey: Survey,
    name: str,
    framework_id: str | None,
    same_id: bool,
    keep: Collection[str],
    now: float,
) -> Iterator[Instance]:
    """The instance records to add or mend."""
    stored = {record.key: record for record in records if isinstance(record, Instance)}
    services = {r.definition.name: r for r in records if isinstance(r, ServiceRecord)}
    ordered = {v for record in records if isinstance(record, Order) for v in record.volumes}
    claims = _claims({i: f for i, f in our_volumes(survey, name).items() if i not in ordered})
    tasks = _tasks(survey, framework_id, now)
    for key in sorted({*stored, *claims, *tasks}):
        before = instance = stored.get(key) or Instance(*key)
        running = tasks.get(key, [])
        offered = claims.get(key, [])
        kept = [claim for claim in offered if any(v.id in keep for v in claim.volumes)]
        if offered and (not instance.claim or (kept and instance.claim.id != kept[0].id)):
            claim = _choose_claim(instance, kept or offered, running)
            instance = _with_claim(instance, claim)
        if instance != before or (instance.task and not (framework_id and same_id)):
            # Unless Mesos shows its task, one of a framework just removed may still be dying.
            shown = instance.task and any(task.id == instance.task.id for _, task in running)
            instance = instance if shown else lifecycle.fence(instance, services.get(key[0]), now)
        if instance.task and framework_id is None:
            instance = lifecycle.without_tasks(instance)
        if not instance.task:
            instance = _with_tasks(instance, running)
        if instance != before:
            yield instance


def _choose_claim(
    instance: Instance, claims: list[Claim], running: list[tuple[str | None, Task]]
) -> Claim:
    in_use = [
        c for c in claims if any(c.id == used and task.phase in ALIVE for used, task in running)
    ]
    if len(candidates := in_use or claims) > 1:
        volumes = ", ".join(f"{c.volumes[0].id} on {c.site.hostname}" for c in candidates)
        raise _Undecidable(f"{instance.label} could have any of {volumes}; choose one with --keep")
    return candidates[0]


def _with_claim(instance: Instance, claim: Claim) -> Instance:
    """A task on the instance's other volumes is killed; those volumes become orphans."""
    task = instance.task and sentence(instance.task, Fate.KILL)
    return replace(
        instance, claim=claim, task=task, version=UNKNOWN_VERSION, ready_version=UNKNOWN_VERSION
    )


def _with_tasks(instance: Instance, running: list[tuple[str | None, Task]]) -> Instance:
    claim = instance.claim
    tasks = [task for used, task in running if used == (claim and claim.id)]
    if not tasks:
        return instance
    # Of several, one that serves is kept; the scheduler kills the others as strays.
    task = max(tasks, key=lambda task: (task.serving, task.phase in ALIVE))
    claim = claim and replace(claim, ports=task.ports)
    return replace(
        instance,
        task=task,
        claim=claim,
        version=task.version,
        ready_version=task.version,
        fence_s=0.0,
    )


def _claims(volumes: Mapping[str, Found]) -> dict[Key, list[Claim]]:
    claims: dict[str, Claim] = {}
    for volume_id, found in sorted(volumes.items()):
        disk, claim = found.volume, claims.get(found.claim) or Claim(found.claim, found.site)
        path = disk.volume.path if disk.volume else ""
        volume = ClaimedVolume(volume_id, path, total((disk,), "disk"), disk.disk_type, proven=True)
        claims[claim.id] = replace(claim, volumes=(*claim.volumes, volume))
    by_instance: dict[Key, list[Claim]] = {}
    for claim in claims.values():
        if key := claimant(claim.id):
            by_instance.setdefault(key, []).append(claim)
    return by_instance


def _tasks(
    survey: Survey, framework_id: str | None, now: float
) -> dict[Key, list[tuple[str | None, Task]]]:
    """By instance, each task with the claim that it runs on."""
    sites = {agent.site.agent: agent.site for agent in survey.agents}
    tasks: dict[Key, list[tuple[str | None, Task]]] = {}
    for found in sorted(survey.tasks, key=lambda task: task.status.task_id):
        name = parse_task_id(found.status.task_id)
        if name and found.framework_id == framework_id:
            task = Task(
                found.status.task_id,
                _site_of(found, sites),
                name.version,
                now,
                ports=_ports(found.resources),
            )
            tasks.setdefault(name.key, []).append((name.claim, observe(task, found.status, now)))
    return tasks


def _site_of(task: SurveyedTask, sites: Mapping[str, Site]) -> Site:
    agent = task.status.agent or ""
    return sites.get(agent) or Site(agent, agent)


def _ports(resources: Resources) -> tuple[int, ...]:
    spans = (
        s for r in resources if r.name == "ports" and isinstance(r.amount, tuple) for s in r.amount
    )
    return tuple(port for begin, end in sorted(spans) for port in range(begin, end + 1))
