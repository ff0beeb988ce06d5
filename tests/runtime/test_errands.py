"""Polls and surveys never hold up the loop or one another, and are always answered."""

from threading import Event

from stanchion import Autoscaling, Backlog, StanQueue, Trigger, Unknown
from stanchion.scheduler.effects import Look, Poll
from stanchion_adapters.runtime.errands import LANE_WIDTH, Errands
from tests.support.runtime import Rig, service
from tests.support.scheduler import PATIENCE_S, eventually


def triggers(monitor):
    return (Trigger(StanQueue((f"http://{monitor}",), "jobs", "durable", "group")),)


def test_a_hung_monitor_holds_up_neither_scheduling_nor_another_monitors_polls():
    stuck = [service(f"a{n}", autoscaling=Autoscaling(triggers("slow"))) for n in range(1000)]
    rig = Rig(*stuck, service("worker", autoscaling=Autoscaling(triggers("quick"))))
    released, asked = Event(), []

    def read(address):
        if address.monitors == ("http://quick",):
            return Backlog(25)
        asked.append(address)
        released.wait(PATIENCE_S)
        return Backlog(0)

    rig.on_read = read
    with rig:
        stream = rig.subscribed()
        rig.until(lambda state: state.services["worker"].count == 3)
        assert len(stream.run_tasks()) == 3
        assert len(asked) <= LANE_WIDTH
        released.set()
        rig.until(lambda state: len(state.verdicts) == 1001)


def test_an_adapter_that_raises_still_gives_an_answer():
    ports, answers = Rig(), []
    ports.on_read, ports.on_survey = lambda address: 1 / 0, lambda: 1 / 0
    Errands(ports, ports, answers.append).dispatch([Poll("worker", triggers("m")), Look(("c",))])
    eventually(lambda: len(answers) == 2)
    polled, surveyed = sorted(answers, key=lambda answer: type(answer).__name__)
    assert polled.readings == (Unknown("the queue adapter raised ZeroDivisionError"),)
    assert (surveyed.survey, surveyed.orders) == (
        "the Mesos adapter raised ZeroDivisionError",
        ("c",),
    )
