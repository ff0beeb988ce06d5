"""The checker finds the core sound, and searches what it says it does."""

from collections import deque

import pytest
from msgspec.structs import replace

from stanchion import Needs, Process, Service
from stanchion.scheduler import launching
from stanchion.scheduler.events import Scale
from stanchion.scheduler.turn import Turn
from stanchion_contracts.proof import choices, scenes
from stanchion_contracts.proof.bounds import Bounds
from stanchion_contracts.proof.faults import Fault
from stanchion_contracts.proof.invariants import INVARIANTS
from stanchion_contracts.proof.search import Scene, next_move, search
from tests.proof import bugs

SCENES = {scene.name: scene for scene in scenes.SCENES}
CALM, ONE_FAULT, ONE_ORDER = Bounds(0, 0, 0), Bounds(1, 0, 0), Bounds(0, 1, 0)


@pytest.mark.parametrize("name", SCENES)
def test_no_single_fault_or_order_breaks_a_promise(name):
    report = search(SCENES[name], ONE_FAULT, ONE_ORDER)
    assert report.failure is None, str(report.failure)


@pytest.mark.parametrize("fault", Fault)
def test_each_fault_leads_to_states_of_its_own(fault):
    scene, bounds = SCENES["stateful"], ONE_FAULT
    if fault is Fault.QUEUE:
        scene, bounds = SCENES["autoscaled"], ONE_ORDER
    with_it, without = (search(replace(scene, faults=f), bounds) for f in [(fault,), ()])
    assert with_it.states > without.states


def test_any_order_reaches_the_same_worlds_as_a_naive_search():
    scene = SCENES["stateful"]
    seen, queue = {scene.world}, deque([scene.world])
    while queue:
        world = queue.popleft()
        for move in filter(None, (next_move(world), *choices.due(world), *choices.possible(world))):
            if (reached := move.play(world).world) not in seen:
                seen.add(reached)
                queue.append(reached)

    assert search(scene, Bounds.parse("0/0/any")).states == len(seen) > search(scene, CALM).states


def test_a_state_within_several_bounds_counts_once():
    scene, told = SCENES["stateless"], []
    both = search(scene, CALM, ONE_FAULT, progress=told.append)
    assert both.states == search(scene, ONE_FAULT).states == sum(told)


def test_a_crash_comes_between_any_two_writes(monkeypatch):
    @bugs.around(monkeypatch, Turn, "decision")
    def _(decision, turn):
        turn.writes.sort(key=lambda write: write.key != "framework-id")
        return decision(turn)

    scene = replace(SCENES["operated-volume"], faults=(Fault.TIMEOUT, Fault.CRASH))
    assert search(scene, ONE_FAULT).failure is None
    assert "crashes with 1 of 2 writes made" in str(search(scene, Bounds(2, 0, 0)).failure)


def test_the_trace_is_the_shortest_and_in_the_domains_words(monkeypatch):
    bugs.a_staging_task_is_replaced_after_a_crash(monkeypatch)
    scene = replace(SCENES["stateful"], faults=(Fault.CRASH,))

    narrow, wide = (search(scene, Bounds(faults, 0, 0)).failure for faults in (1, 3))

    assert len(wide.lines) == len(narrow.lines) < 20
    assert wide.lines.count("the scheduler crashes") == 1
    assert "hears TASK_STAGING for db.0." in wide.lines[-1]
    assert "VIOLATION of promise 4, a task is replaced only once" in str(wide)


def test_an_exception_in_the_core_is_a_violation(monkeypatch):
    monkeypatch.setattr(launching, "on_offers", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in search(SCENES["stateless"], CALM).failure.violation.detail


def test_every_promise_but_convergence_has_an_invariant_on_each_move():
    assert {each.promise for each in INVARIANTS} >= set(range(1, 11))


def test_an_outsider_searches_a_scene_of_their_own():
    shop = Service("shop", Needs.of(cpus=1, mem=64), Process("serve"))
    scene = Scene("shop", scenes.world(shop), (Fault.CRASH, Fault.PARTITION), (Scale("shop", 2),))
    report = search(scene, Bounds(faults=1, orders=1, swaps=0))
    assert report.failure is None
    assert report.states > 1000
