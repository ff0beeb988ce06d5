"""Promise 11: what must be so once faults have stopped and everything has come to rest."""

from collections.abc import Iterator
from math import ceil

from stanchion.reconciliation.tasks import Fate
from stanchion.scheduler.explanations import Hold, explain
from stanchion.scheduler.records import Instance, ServiceRecord
from stanchion.values.names import Key, claimant
from stanchion.values.resources import Resource, total
from stanchion.values.services import Service
from stanchion_contracts.master import Agent, Link, Task
from stanchion_contracts.proof.invariants import placement
from stanchion_contracts.proof.invariants.volumes import claim_of, is_orphan, volume_ids
from stanchion_contracts.proof.world import World, is_bad, name_of, passes_checks


def unsettled(world: World) -> str | None:
    """What is still amiss in a world where no message is under way."""
    return next(_problems(world), None)


def _problems(world: World) -> Iterator[str]:
    if world.leader is None:
        if world.history.uninstalling and not world.history.torn_down:
            yield from _unreleased(world)
        return
    framework = world.cluster.subscriber(world.leader.stream or "")
    if framework is None:
        yield "the scheduler is not subscribed"
        return
    running: dict[Key, list[Task]] = {}
    for agent in world.agents():
        if agent.leases:
            yield f"an offer from {agent.id} is unanswered"
        for ref, task in sorted(agent.tasks.items()) if agent.link is Link.UP else ():
            if task.updates and ref.framework == framework.id:
                yield f"an update of {ref.id} is not acknowledged"
            if task.disowned:
                yield f"{ref.id} has yet to die"
            elif task.alive and ref.framework == framework.id:
                if (stored := world.task(ref.id)) and stored.on_trial:
                    yield f"{ref.id} is still on trial"
                running.setdefault(name_of(ref.id).key, []).append(task)
    for key, tasks in running.items():
        if world.service(key[0]) and not world.wants(key):
            yield f"{tasks[0].info.id} runs, and is not wanted"
    pending = any(world.is_up(order.site.agent) for order in world.orders())
    for record in world.services():
        yield from _miscounted(world, record)
        name = record.definition.name
        lagging = [i for i in range(record.count) if not _is_well(world, (name, i), running)]
        pending = pending or bool(lagging)
        findings = explain(world.leader.state, name, world.now) if lagging else ()
        for index in lagging:
            holds = [finding.hold for finding in findings if index in finding.indexes]
            instance, tasks = world.instance((name, index)), running.get((name, index), [])
            if not any(_is_just(hold, world, record, instance, tasks, lagging) for hold in holds):
                alive, told = [task.info.id for task in tasks], ", ".join(holds) or "nothing"
                yield f"{instance.label} has the live tasks {alive}; `explain` blames {told}"
    yield from _unreleased(world)
    ending = world.history.uninstalling and world.identity and world.identity.ending
    if ending and not (world.orders() or any(instance.task for instance in world.instances())):
        yield "nothing is left to uninstall, and the framework lives on"
    if not pending and not framework.suppressed:
        yield "nothing is pending, and offers are not suppressed"


def _is_well(world: World, key: Key, running: dict[Key, list[Task]]) -> bool:
    """It runs exactly once, as it is now defined, and as the store says."""
    tasks, record, stored = running.get(key, []), world.service(key[0]), world.instance(key).tasks
    return (
        len(tasks) == 1
        and passes_checks(tasks[0])
        and [(task.id, task.fate) for task in stored] == [(tasks[0].info.id, Fate.KEEP)]
        and name_of(tasks[0].info.id).version == (record and record.current.version)
    )


def _miscounted(world: World, record: ServiceRecord) -> Iterator[str]:
    policy, channel = record.autoscaling, world.channels.get(record.definition.name)
    if policy and channel and channel.monitored:
        needed = ceil(channel.backlog / policy.triggers[0].lag_per_replica)
        needed = min(needed, policy.max_replicas if channel.subscribed else 1)
        if record.count != needed:
            name = record.definition.name
            yield f"{name} has {record.count} workers, and {channel.backlog} messages need {needed}"


def _unreleased(world: World) -> Iterator[str]:
    for agent in world.agents():
        ours = [(claim_of(r), r) for r in agent.idle] if agent.link is Link.UP else []
        for claim, resource in ours:
            if claim is None:
                continue
            order, held = world.order(claim), world.instance(claimant(claim) or ("", 0)).claim
            if resource.volume:
                if order and resource.volume.id in order.volumes:
                    yield f"{resource.volume.id} is to be destroyed, and still exists"
            elif not (held and held.id == claim) and not _has_volume(agent, claim):
                yield f"{resource.name} on {agent.id} is reserved for {claim}, which is no more"
    for order in world.orders():
        agent_id = order.site.agent
        if world.is_up(agent_id) and not _is_used_by_another(world, order.claim):
            yield f"the order for {order.claim} stands, though {agent_id} is there"


def _has_volume(agent: Agent, claim: str) -> bool:
    return any(each.volume and claim_of(each) == claim for each in agent.total)


def _is_just(
    hold: Hold,
    world: World,
    record: ServiceRecord,
    instance: Instance,
    alive: list[Task],
    lagging: list[int],
) -> bool:
    """Whether what is really so bears out the policy that `explain` names."""
    service, stored = record.definition, [task.id for task in instance.tasks]
    if any(task.info.id not in stored for task in alive):
        return False
    others_lag = lagging != [instance.index]
    match hold:
        case Hold.UNREACHABLE if instance.task and not world.is_up(instance.task.site.agent):
            if service.stateful:
                return not _could_rehome(world, service, instance)
            return service.replace_unreachable_after_s is None
        case Hold.VOLUME if not alive and instance.claim:
            return not _could_rehome(world, service, instance)
        case Hold.NO_FIT if not instance.claim:
            return not _has_room(world, service)
        case Hold.ORDERED_START if not (alive or instance.ready_version):
            return others_lag
        case Hold.ORPHAN if not (alive or instance.claim):
            return any(_is_its_orphan(world, instance, r) for a in world.agents() for r in a.kept)
        case Hold.STARTING if alive:
            return any(map(is_bad, alive))
        case Hold.ROLLOUT if alive and service.stateful:
            return any(
                not (other.task and other.task.serving)
                for other in world.instances(service.name)
                if other.index != instance.index and world.wants(other.key)
            )
        case Hold.ROLLOUT if alive and not placement.keeps_floor(world, record, instance.index):
            full = placement.tasks_counted(world, service.name) >= placement.ceiling(record)
            return full or others_lag or not _has_room(world, service)
    return False


def _is_its_orphan(world: World, instance: Instance, resource: Resource) -> bool:
    return is_orphan(world, resource) and claimant(claim_of(resource) or "") == instance.key


def _is_used_by_another(world: World, claim: str) -> bool:
    """A master that fails over forgets a removal, and an agent may bring the old tasks back."""
    return any(
        name_of(ref.id).claim == claim and ref.framework != world.framework_id
        for ref, _ in world.cluster.alive()
    )


def _has_room(world: World, service: Service) -> bool:
    peers = placement.sites(world, service, world.instances(service.name))
    return any(
        _fits(service, agent, None)
        and not (agent.maintenance and agent.maintenance.looms(world.now))
        and not placement.broken_constraint(service, agent.site, peers)
        for agent in world.agents()
    )


def _could_rehome(world: World, service: Service, instance: Instance) -> bool:
    if not (claim := instance.claim):
        return False
    wanted = {volume.id for volume in claim.volumes}
    never_made = wanted.isdisjoint(world.history.presumed) and not any(
        wanted & volume_ids(agent.kept) for agent in world.agents()
    )
    return any(
        _fits(service, agent, claim.id)
        for agent in world.agents()
        if wanted <= volume_ids(agent.idle) or (never_made and agent.id == claim.site.agent)
    )


def _fits(service: Service, agent: Agent, claim: str | None) -> bool:
    """Ports are left out: no scene runs short of them."""
    free = [r for r in agent.idle if r.up_for_grabs or (claim and claim_of(r) == claim)]
    # A volume can grow only into its own kind of disk, and a static reservation is a kind.
    if static := [r for r in free if r.volume and not r.reservations[-1].dynamic]:
        free = [r for r in free if r.name != "disk" or r.reservations == static[0].reservations]
    needs = dict(service.needs.scalars)
    needs["disk"] = needs.get("disk", 0) + sum(volume.size for volume in service.needs.volumes)
    return agent.link is Link.UP and all(total(free, name) >= n for name, n in needs.items())
