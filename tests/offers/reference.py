"""What fits, worked out the slow and obvious way. It shares no logic with the placer."""

import re
from collections import Counter
from itertools import product

from stanchion.values.resources import DiskType


def numbers_in(ranges):
    return {number for begin, end in ranges for number in range(begin, end + 1)}


def usable(needs, resources):
    def has_role(resource):
        roles = ["*", *(reservation.role for reservation in resource.reservations)]
        own = resource.reservations and resource.reservations[-1].labels
        return not needs.roles or set(roles[-2:] if own else roles[-1:]) & set(needs.roles)

    return [resource for resource in resources if not resource.volume and has_role(resource)]


def resources_fit(needs, resources):
    resources = usable(needs, resources)
    ports = {n for r in resources if r.name == "ports" for n in numbers_in(r.amount)}
    if len(ports) < len(needs.ports) or any(p.number not in {0, *ports} for p in needs.ports):
        return False
    for name, amount in needs.scalars:
        if name == "disk":
            amount += sum(v.size for v in needs.volumes if v.type is DiskType.ROOT)
        if sum(r.amount for r in resources if r.name == name and not r.source) < amount:
            return False
    disks = [resource for resource in resources if resource.name == "disk"]
    choices = product(range(len(disks)), repeat=len(needs.volumes))
    return any(_volumes_fit(needs.volumes, disks, choice) for choice in choices)


def _volumes_fit(volumes, disks, choice):
    for position, disk in enumerate(disks):
        on_it = [v for v, chosen in zip(volumes, choice, strict=True) if chosen == position]
        if any(v.type is not disk.disk_type for v in on_it):
            return False
        if sum(v.size for v in on_it) > disk.amount:
            return False
        too_big = any(v.max_size and disk.amount > v.max_size for v in on_it)
        if disk.disk_type is DiskType.MOUNT and (len(on_it) > 1 or too_big):
            return False
    return True


def value_of(site, field):
    named = {"hostname": site.hostname, "@region": site.region, "@zone": site.zone}
    return (dict(site.attributes) | named).get(field)


def groups_of(sites, field):
    return Counter(value for site in sites if (value := value_of(site, field)) is not None)


def holds(constraint, site, service, peers):
    field, operator, operand = constraint.field, constraint.operator, constraint.value
    value = value_of(site, field)
    if value is None:
        return operator == "UNLIKE"
    counted = operand if operator in ("WITH", "AWAY_FROM") else service
    groups = groups_of(peers.get(counted, []), field)
    match operator:
        case "UNIQUE" | "AWAY_FROM":
            return value not in groups
        case "WITH":
            return value in groups
        case "CLUSTER":
            return value == operand if operand else not groups or value in groups
        case "MAX_PER":
            return groups[value] < int(operand)
        case "GROUP_BY":
            enough = len(groups) >= int(operand or 0)
            return value not in groups or (enough and groups[value] == min(groups.values()))
        case "IS":
            return value == operand.removesuffix(".0")
    return bool(re.match(f"(?:{operand})$", value)) == (operator == "LIKE")


def fits(service, pool, resources, peers, services):
    """At time 0, with `resources` left of the pool and `peers` as lists of sites."""
    site, fields = pool.site, {constraint.field for constraint in service.constraints}
    shunned = any(
        value_of(site, constraint.field) in groups_of(peers.get(other.name, []), constraint.field)
        for other in services
        for constraint in other.constraints
        if (constraint.operator, constraint.value) == ("AWAY_FROM", service.name)
    )
    return (
        not shunned
        and not (pool.maintenance and pool.maintenance.looms(0))
        and not (site.has_gpus and "gpus" not in dict(service.needs.scalars))
        and not (site.remote and not fields & {"@region", "@zone"})
        and all(holds(constraint, site, service.name, peers) for constraint in service.constraints)
        and resources_fit(service.needs, [r for r in resources if r.up_for_grabs])
    )
