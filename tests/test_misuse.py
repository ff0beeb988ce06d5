"""A mistake in calling a rule is named, and not acted on."""

import pytest

import stanchion as s

SITE = s.Site("a1", "host1")
JOB = s.Service("job", s.Needs.of(cpus=1), s.Process("work"))


def test_a_status_moves_only_its_own_task():
    task = s.new_task("ours", SITE, "v1", JOB.process, ports=(), now=0)
    with pytest.raises(ValueError, match="says nothing of ours"):
        s.observe(task, s.Status("other", s.TaskState.FAILED), now=1)


@pytest.mark.parametrize("token", ["", "a.b", "a/b", "a b"])
def test_a_token_that_would_spoil_the_task_id_is_refused(token):
    pools = s.pool_offers([s.Offer("o1", SITE, (s.Resource("cpus", s.milli(1)),))])
    (placed,) = s.place([s.Demand(JOB, 1)], pools).placed
    with pytest.raises(ValueError, match="a token has"):
        s.launch_operations(JOB, placed, token)


def test_each_trigger_needs_a_reading():
    policy = s.Autoscaling((s.Trigger(s.StanQueue(("http://stan",), "jobs", "durable")),))
    with pytest.raises(ValueError, match="a reading for each"):
        s.decide_replicas(policy, [], replicas=0, now=0)


def test_a_volume_sized_in_the_wrong_unit_is_a_problem():
    assert s.Needs.of(volumes={"data": 500}).volumes == (s.Volume("data", s.milli(500)),)
    db = s.Service("db", s.Needs.of(cpus=1, volumes=[s.Volume("data", 500)]), JOB.process)
    assert [problem.cause for problem in s.problems(db)] == ["is 0.5 MB; the least is 1 MB"]
