"""Whatever happens, the model's books add up."""

import os
import subprocess
import sys

import pytest
from msgspec.structs import replace

from stanchion.values.resources import merge
from stanchion_contracts import master
from stanchion_contracts.master import Life, Link
from stanchion_contracts.master.amounts import plus, unconverted
from stanchion_contracts.master.state import ACTIVE
from stanchion_contracts.master.wire import operator
from tests.master.wandering import wander

HARDWARE = plus(master.agent_resources())


def audit(state):
    for agent in state.agents.values():
        assert unconverted(agent.total) == HARDWARE
        assert agent.written <= {each.volume.id for each in agent.kept if each.volume}
        used = [r for t in agent.tasks.values() if t.booked in ACTIVE for r in t.info.resources]
        offered = [each for lease in agent.leases for each in lease.resources]
        accounted = plus(merge([*agent.idle, *used, *offered]))
        assert accounted == (agent.total if agent.registered else ())
        assert all(state.frameworks[lease.framework].stream for lease in agent.leases)
        if agent.link is Link.UP:
            assert agent.kept == agent.total
            assert all(task.booked or task.disowned for task in agent.tasks.values())
    for framework in state.frameworks.values():
        assert framework.id not in state.removed
        for task_id, agent_id in framework.tasks.items():
            assert state.task(master.Ref(agent_id, framework.id, task_id)).booked
    assert state.returning == sum(each.link is Link.RECOVERED for each in state.agents.values())


def test_resources_are_neither_made_nor_lost():
    lives, links = set(), set()
    for seed in range(60):
        for step in wander(seed, 300):
            audit(step.state)
            lives.update(task.life for _, task in step.state.tasks())
            links.update(agent.link for agent in step.state.agents.values())
        hash(step.state)
        audit(master.settle(step.state).state)
        shown = operator.get_state(step.state)["get_agents"]["agents"]
        assert len(shown) == len(master.survey(step.state).agents)
    assert (lives, links) == (set(Life), set(Link))


def test_the_audit_notices_a_leak():
    state = master.cluster(1)
    agent = state.agents["a1"]
    with pytest.raises(AssertionError):
        audit(replace(state, agents=state.agents.set("a1", replace(agent, idle=agent.idle[1:]))))


DIGEST = """
import hashlib
from stanchion_contracts.master import survey
from tests.master.wandering import wander
steps = [(s.sent, s.cues, survey(s.state)) for seed in range(10) for s in wander(seed, 300)]
print(hashlib.sha256(repr(steps).encode()).hexdigest())
"""


def test_nothing_depends_on_hash_order(pytestconfig):
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", DIGEST],
            env=os.environ | {"PYTHONHASHSEED": seed},
            cwd=pytestconfig.rootpath,
        )
        for seed in "12"
    }
    assert len(digests) == 1
