"""A RESERVE of nothing aborts a real master, so no definition may lead to one."""

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from returns.pipeline import is_successful

from stanchion.values.calls import Framework
from stanchion.values.needs import Needs
from stanchion.values.offers import Pool, Site
from stanchion.values.resources import Resource, merge, subtract
from stanchion.volumes.claims import Claim
from stanchion.volumes.matching import match_volumes
from stanchion.volumes.release import Order, release
from stanchion_contracts import master, strategies
from stanchion_contracts.master.conversions import exchange

FRAMEWORK = Framework("shop", strategies.ROLE, "me")
SITE = Site("a1", "host1")
(AGENT,) = master.cluster([(SITE, ())]).agents.values()
ROOM = tuple(Resource(name, 16_000) for name in ("cpus", "mem", "disk"))


def applied(resources, operations):
    for operation in operations:
        outcome = exchange(
            operation, replace(AGENT, total=resources), FRAMEWORK.role, FRAMEWORK.principal
        )
        assert not isinstance(outcome, str), outcome
        taken, made = outcome
        assert all(each.amount for each in (*taken, *made))
        resources = merge((*subtract(resources, taken), *made))
    return resources


@given(strategies.agent_resources(), strategies.volumes(), st.data())
def test_no_operation_names_an_empty_resource(offered, volume, data):
    resources = merge((*offered, *ROOM))
    claim = Claim("db.0.token", SITE)
    for _ in range(4):
        cpus = data.draw(st.sampled_from([0, 0.0004, 0.001, 1]))
        volume = replace(volume, size=volume.size + data.draw(st.sampled_from([0, 0, 1, 1000])))
        needs = Needs.of(cpus=cpus, mem=1, disk=0, volumes=[volume])
        result = match_volumes(claim, needs, Pool(("o",), SITE, resources), FRAMEWORK)
        if is_successful(result):
            match = result.unwrap()
            claim, resources = match.claim, applied(resources, match.operations)

    orders = {claim.id: Order(claim.id, SITE, tuple(each.id for each in claim.volumes))}
    resources = applied(resources, release(resources, FRAMEWORK.name, orders, lambda _: False))
    assert set(resources) == set(merge((*offered, *ROOM)))
