"""`explain` names the cause, and its advice fits it."""

import pytest
from msgspec.structs import replace

from stanchion import Constraint, Needs, Operator, Port
from stanchion.scheduler.events import Apply
from stanchion_contracts import master
from tests.support.scenario import Scenario, database, never_passes, web


@pytest.mark.parametrize(
    ("service", "advice"),
    [
        (web(cpus=500), "add capacity"),
        (web(constraints=(Constraint("hostname", Operator.WITH, "dbb"),)), "no service 'dbb'"),
        (web(3, constraints=(Constraint("hostname", Operator.UNIQUE),)), "meet the constraint"),
        (replace(web(), needs=Needs.of(cpus=1, ports=[Port(number=80)])), "offer port 80"),
    ],
)
def test_the_advice_follows_the_nearest_miss(service, advice):
    assert advice in Scenario(service).explain("web")["no-fit"].advice


def test_a_stalled_update_shows_how_the_new_version_fails():
    shop = Scenario(web(1, "v1"))
    shop.stuck = never_passes("bad")
    shop.order(Apply((web(1, "bad"),)))
    assert "health check" in shop.explain("web")["starting"].advice

    (new,) = (ref for ref, task in shop.cluster.alive() if task.info.process.shell == "bad")
    shop.mesos(master.end_task, new)

    (detail,) = shop.explain("web")["rollout"].details
    assert "failed on instance 0, 1 in a row: TASK_FAILED" in detail


def test_a_volume_that_cannot_grow_is_no_reason_to_destroy_it():
    shop = Scenario(database())
    shop.order(Apply((database(size=10**7),)))
    assert shop.explain("db")["volume"].advice.startswith("make room on host")
