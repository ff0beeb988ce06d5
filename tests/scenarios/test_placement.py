"""Placement over time: constraints across offers, maintenance, GPUs and starvation."""

from stanchion import Constraint, Needs, Operator, Process, Service, Site, Window
from stanchion.scheduler.events import Apply, Scale
from stanchion.values.calls import AnswerInverseOffers, Kill
from stanchion_contracts import master
from tests.support.scenario import Scenario, database, web

UNIQUE = (Constraint("hostname", Operator.UNIQUE),)


def test_a_stopped_instances_volume_still_counts_for_constraints():
    shop = Scenario(database(2, constraints=UNIQUE))
    shop.mesos(master.end_task, shop.ref("db", 0))
    shop.order(Scale("db", 3))
    shop.wait(60)
    assert len(shop.volumes()) == 2
    assert "UNIQUE" in shop.explain("db")["no-fit"].details[0]


def test_an_adopted_task_counts_for_constraints_on_its_real_host():
    shop = Scenario(web(1, constraints=UNIQUE), agents=1)
    tasks = shop.alive()
    del shop.store["instances/web/0"]

    shop.start()
    shop.order(Scale("web", 2))
    shop.wait(60)

    assert shop.alive() == tasks
    assert b'"hostname":"host1"' in shop.store["instances/web/0"]


def test_away_from_also_binds_the_service_that_it_names_until_it_is_lifted():
    away = (Constraint("hostname", Operator.AWAY_FROM, "noisy"),)
    shop = Scenario(web(1, constraints=away), agents=1)

    shop.order(Apply((web(1, name="noisy"),)))
    shop.start()
    assert shop.alive("noisy") == []

    shop.order(Apply((web(1),)))
    assert shop.status("noisy").settled


def test_group_by_evens_out_although_offers_come_one_by_one():
    agents = [(Site(f"a{n}", f"h{n}", zone=f"z{n}"), master.agent_resources()) for n in range(3)]
    shop = Scenario(
        web(9, constraints=(Constraint("@zone", Operator.GROUP_BY, "3"),)), agents=agents
    )
    assert sorted(ref.agent for ref, _ in shop.cluster.alive()) == sorted(["a0", "a1", "a2"] * 3)


def test_explain_gives_counts_and_the_nearest_miss():
    shop = Scenario(web(1, cpus=5))
    finding = shop.explain("web")["no-fit"]
    assert "2 agents" in finding.text
    assert "needs 5, has 4" in finding.details[-1]


def test_a_gpu_agent_is_kept_for_gpu_work_even_while_its_gpus_are_busy():
    agent = Site("g", "gpu", has_gpus=True), master.agent_resources(gpus=1)
    trainer = Service("trainer", Needs.of(cpus=1, mem=64, gpus=1), Process("train"))
    shop = Scenario(trainer, agents=[agent])
    shop.order(Apply((web(1),)))
    shop.start()
    assert shop.alive() == shop.alive("trainer") != []


def test_stateless_tasks_leave_an_agent_before_its_maintenance():
    shop = Scenario(web(2))
    agent = shop.ref("web").agent
    shop.mesos(master.schedule_maintenance, agent, Window(shop.now + 7200))

    shop.wait(3000)
    assert not shop.sent(Kill)
    assert shop.sent(AnswerInverseOffers)[0].accept

    shop.wait(1000)
    assert shop.status("web").settled
    assert agent not in {ref.agent for ref, _ in shop.cluster.alive()}


def test_a_database_stays_and_declines_the_maintenance():
    shop = Scenario(database())
    shop.mesos(master.schedule_maintenance, shop.ref("db").agent, Window(shop.now + 60))
    shop.wait(600)
    assert not shop.sent(Kill)
    assert {answer.accept for answer in shop.sent(AnswerInverseOffers)} == {False}


def test_a_large_task_is_not_starved_by_a_stream_of_small_ones():
    shop = Scenario(web(4, cpus=1), agents=1)
    shop.order(Apply((web(1, cpus=3, name="large"),)))

    for _ in range(12):
        shop.wait(20)
        for oldest in sorted(shop.alive("web"), key=lambda i: int(i.rpartition("-")[2]))[:1]:
            shop.mesos(master.end_task, shop.cluster.find(oldest))

    assert len(shop.alive("large")) == 1


def test_a_task_that_can_never_fit_holds_nothing_back():
    shop = Scenario(web(1, cpus=1), web(1, cpus=100, name="huge"), agents=1)
    shop.wait(600)
    for count in (2, 3, 4):
        shop.order(Scale("web", count))
        assert len(shop.alive()) == count


def test_an_earmark_that_brings_nothing_is_explained_and_lapses():
    shop = Scenario(web(2, cpus=1), agents=1)
    shop.order(Apply((web(1, cpus=3, name="large"),)))
    shop.wait(100)
    shop.order(Scale("web", 3))

    shop.order(Scale("web", 4))
    assert "large" in shop.explain("web")["earmark"].text

    shop.wait(310)
    assert len(shop.alive("web")) == 4
