from math import inf, nan

import pytest
from msgspec.structs import replace

from stanchion.validation.services import problems
from stanchion.values.autoscaling import Autoscaling, StanQueue, Trigger
from stanchion.values.needs import Constraint, Needs, Operator, Port, Volume
from stanchion.values.process import Check, Container, Engine, Fetch, Mount, Probe, Process
from stanchion.values.resources import DiskType
from stanchion.values.services import Backoff, Rollout, Service

GOOD = Service("web", Needs.of(cpus=1, mem=32, ports=1), Process(shell="serve"))
TRIGGERS = (Trigger(StanQueue(("http://stan:8222",), "orders", queue_group="packers")),)


def having(**fields):
    return replace(GOOD, **fields)


def needing(**needs):
    return having(needs=Needs.of(**{"cpus": 1} | needs))


def running(base=GOOD, **fields):
    return replace(base, process=replace(GOOD.process, **fields))


def ruled(operator, value=None, field="rack"):
    return having(constraints=(Constraint(field, operator, value),))


def docker(**fields):
    return Container(image="web", **fields)


def volumes(*paths):
    return needing(volumes=[Volume(path, 1000) for path in paths])


@pytest.mark.parametrize(
    "service",
    [
        GOOD,
        having(name="a/b c%ü."),
        having(name="." * 40),
        having(instances=0),
        having(instances=100_000),
        having(autoscaling=Autoscaling(TRIGGERS)),
        replace(volumes("data"), rollout=Rollout(1, 0)),
        needing(ports=2, roles=["*", "a/b"]),
        running(shell=None, container=docker()),
        running(container=docker(engine=Engine.MESOS), readiness=Check(Probe.TCP)),
        running(volumes("data"), container=docker(mounts=(Mount("/data", "data"),))),
        ruled(Operator.LIKE, r"[\[a]+|b[0-9]"),
        ruled(Operator.GROUP_BY),
    ],
)
def test_sound_services_have_no_problems(service):
    assert problems(service) == ()


FAULTS = {
    "": [running(labels=(("a", "x" * 200_000),)), having(name="\ud800")],
    "name": [having(name=name) for name in ("", "a\n", "x" * 121, "." * 41, "é" * 21)],
    "instances": [having(instances=-1), having(instances=100_001)],
    "needs.scalars": [needing(cpus=0), having(needs=Needs((("mem", 1), ("cpus", 1))))],
    "needs.scalars.cpus": [needing(cpus=-1), needing(cpus=1e13)],
    "needs.scalars.gpus": [needing(gpus=0.5), running(needing(gpus=1), container=docker())],
    "needs.roles[0]": [needing(roles=[role]) for role in ("", "a b", "-a", "a/..", "a/*", "a/")],
    "needs.ports[0].number": [needing(ports=[Port(number=65536)])],
    "needs.ports[0].protocol": [needing(ports=[Port(protocol="sctp")])],
    "needs.ports[0].container_port": [needing(ports=[Port(container_port=80)])],
    "needs.ports[1].number": [needing(ports=[Port(number=80)] * 2)],
    "needs.ports[1].name": [needing(ports=[Port("a-b"), Port(name)]) for name in ("A_B", "=")],
    "needs.volumes[0].path": [volumes(path) for path in ("/data", "a/b", "", "..", "stdout")],
    "needs.volumes[1].path": [volumes("data", "data")],
    "needs.volumes[0].size": [needing(volumes=[Volume("data", 0)])],
    "needs.volumes[0].max_size": [
        needing(volumes=[Volume("data", 5000, max_size=9000)]),
        needing(volumes=[Volume("data", 5000, DiskType.MOUNT, 4000)]),
    ],
    "process.shell": [running(shell=shell) for shell in (None, " ", "a\0b", "x" * 140_000)],
    "process.argv": [running(argv=("serve",))],
    "process.env": [running(env=(("A=b", ""),)), running(env=(("A", "1"), ("A", "2")))],
    "process.env.A": [running(env=(("A", "a\0b"),))],
    "process.user": [running(user="")],
    "process.kill_grace_s": [running(kill_grace_s=seconds) for seconds in (-1, nan, inf)],
    "process.fetch[0].uri": [running(fetch=(Fetch(uri),)) for uri in ("", "a'b", "http://host/")],
    "process.fetch[0].output_file": [
        running(fetch=(Fetch("a", output_file=path),)) for path in ("", "/a", "../a")
    ],
    "process.container.image": [running(container=Container())],
    "process.container.parameters": [running(container=docker(parameters=(("name", "a"),)))],
    "process.container.privileged": [running(container=Container(Engine.MESOS, privileged=True))],
    "process.container.mounts[0].host_path": [
        running(container=docker(mounts=(Mount("/a", "/b:c"),)))
    ],
    "process.container.mounts[0].container_path": [
        running(volumes("data"), container=docker(mounts=(Mount("data", "/b"),)))
    ],
    "process.health.command": [running(health=Check(Probe.COMMAND))],
    "process.health.path": [running(health=Check(Probe.HTTP, path="ping"))],
    "process.health.interval_s": [running(health=Check(Probe.TCP, interval_s=0))],
    "process.health.max_failures": [running(health=Check(Probe.TCP, max_failures=0))],
    "process.health.port_index": [
        running(health=Check(Probe.TCP, port_index=1)),
        running(health=Check(Probe.TCP, port_index=-1)),
        running(needing(ports=[Port(protocol="udp")]), health=Check(Probe.TCP)),
    ],
    "process.readiness": [running(container=docker(), readiness=Check(Probe.TCP))],
    "process.readiness.probe": [running(readiness=Check(Probe.HTTPS))],
    "constraints[0]": [
        ruled(Operator.UNIQUE, "1"),
        ruled(Operator.UNIQUE, field="@rack"),
        ruled(Operator.IS),
        ruled(Operator.MAX_PER, "0"),
        ruled(Operator.GROUP_BY, "two"),
        ruled(Operator.LIKE, "("),
        ruled(Operator.LIKE, "[a-z&&[^b]]"),
        ruled(Operator.WITH, "web"),
    ],
    "rollout": [having(rollout=Rollout(1, 0))],
    "rollout.min_healthy": [having(rollout=Rollout(50))],
    "backoff.factor": [having(backoff=Backoff(factor=0.5))],
    "replace_unreachable_after_s": [having(replace_unreachable_after_s=nan)],
    "autoscaling.triggers": [having(autoscaling=Autoscaling(()))],
    "autoscaling.max_replicas": [having(autoscaling=Autoscaling(TRIGGERS, max_replicas=100_001))],
}


@pytest.mark.parametrize("field", FAULTS)
def test_each_fault_is_one_problem_at_its_field(field):
    for service in FAULTS[field]:
        assert [problem.field for problem in problems(service)] == [field], service


def test_every_problem_is_reported_at_once():
    service = replace(volumes("/data", "a/b"), name="", instances=-1)
    assert len(problems(service)) == 4


def test_environment_values_are_not_quoted():
    found = problems(running(env=(("A", "hunter2\0"), ("B=hunter2", ""))))
    assert len(found) == 2
    assert "hunter2" not in repr(found)
