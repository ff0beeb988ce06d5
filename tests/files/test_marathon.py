import json

import pytest

from stanchion.values.needs import Constraint, Needs, Operator, Port, Volume
from stanchion.values.process import Check, Container, Fetch, Mount, Network, Probe
from stanchion.values.resources import DiskType
from stanchion.values.services import Backoff, Rollout, version_of
from tests.files.loading import SAMPLES, load, refusals, service

APP = {"id": "/web", "cmd": "serve"}
DUMP = json.loads((SAMPLES / "dump.json").read_text("utf-8"))["app"]
DATA = {"containerPath": "data", "mode": "RW", "persistent": {"size": 10}}


def app(**fields):
    return service(json=APP | fields)


def docker(**fields):
    return {"docker": {"image": "web"} | fields}


def test_marathons_defaults():
    web = app()
    assert (web.name, web.instances) == ("web", 1)
    assert web.needs == Needs.of(cpus=1, mem=128, ports=[Port("default")])
    assert (web.rollout, web.backoff) == (Rollout(1, 1), Backoff(1, 1.15, 300))
    assert (web.replace_unreachable_after_s, web.process.kill_grace_s) == (0, 3)


def test_an_api_dump():
    worker = service(json={"app": DUMP})
    assert (worker.name, worker.instances) == ("shop/worker", 4)
    assert worker.needs == Needs.of(cpus=0.25, mem=256, ports=[Port("admin", alias=10004)])
    assert worker.constraints == (
        Constraint("hostname", Operator.UNIQUE),
        Constraint("rack", Operator.GROUP_BY, "3"),
    )
    assert worker.process.fetch == (Fetch("https://example.org/work.tgz", cache=True),)
    assert worker.process.health == Check(
        Probe.HTTP, path="/ping", delay_s=15, interval_s=5, timeout_s=20, grace_s=300
    )
    assert (worker.backoff, worker.replace_unreachable_after_s) == (Backoff(2, 1.5, 600), 300)


@pytest.mark.parametrize("document", [[APP], {"app": APP}, {"apps": [APP]}, [{"apps": [APP]}]])
def test_every_wrapping(document):
    assert service(json=document) == app()


def test_ids_in_groups_are_relative_unless_rooted():
    inner = {"id": "b", "apps": [APP | {"id": name} for name in ("c", "../d", "/a/b/e")]}
    services = load(json={"id": "/a", "groups": [inner], "pods": []}).unwrap()
    assert [each.name for each in services] == ["a/b/c", "a/d", "a/b/e"]


def test_the_environment():
    labels = {"cost-.centre": "42", "long": "x" * 512}
    own = {"N": 4, "MARATHON_APP_RESOURCE_DISK": "mine"}
    env = dict(app(labels=labels, env=own, container=docker()).process.env)
    assert env.pop("MARATHON_APP_VERSION")
    assert env == {
        "N": "4",
        "MARATHON_APP_ID": "/web",
        "MARATHON_APP_DOCKER_IMAGE": "web",
        "MARATHON_APP_ENFORCE_GROUP_ROLE": "FALSE",
        "MARATHON_APP_RESOURCE_CPUS": "1.0",
        "MARATHON_APP_RESOURCE_MEM": "128.0",
        "MARATHON_APP_RESOURCE_DISK": "mine",
        "MARATHON_APP_RESOURCE_GPUS": "0",
        "MARATHON_APP_LABELS": "COST_CENTRE",
        "MARATHON_APP_LABEL_COST_CENTRE": "42",
    }


def test_scaling_and_read_only_fields_restart_nothing():
    later = DUMP | {"instances": 1, "version": "2021-01-01T00:00:00.000Z", "tasks": []}
    assert version_of(service(json=later)) == version_of(service(json=DUMP))
    assert version_of(service(json=DUMP | {"cmd": "rest"})) != version_of(service(json=DUMP))


def test_a_port_number_is_the_hosts_only_if_required():
    assert app(ports=[80, 0]).needs.ports == (Port(alias=80), Port())
    assert app(ports=[80], requirePorts=True).needs.ports == (Port(number=80),)
    assert app(portDefinitions=[{"name": ""}]).needs.ports == (Port(),)
    assert app(portDefinitions=[]).needs.ports == ()


def test_old_and_new_bridge_forms_agree():
    mappings = [{"containerPort": 80, "servicePort": 10001, "name": "http"}, {"hostPort": 53}]
    old = app(container=docker(network="BRIDGE", portMappings=mappings), ports=[10001, 10002])
    bridge = [{"mode": "container/bridge"}]
    assert old == app(container=docker() | {"portMappings": mappings}, networks=bridge)
    assert old.needs.ports == (Port("http", 0, 80), Port(None, 53, 0))
    assert old.process.container == Container(image="web", network=Network.BRIDGE)
    assert app(container=docker(), networks=bridge).needs.ports == (Port("default", 0, 0),)


def test_a_resident_app():
    mount = {"containerPath": "/var/db", "hostPath": "data", "mode": "RO"}
    disk = {"containerPath": "big", "persistent": {"size": 1, "type": "mount", "maxSize": 2}}
    db = app(container=docker() | {"volumes": [mount, DATA, disk]})
    assert db.needs.volumes == (Volume("data", 10_000), Volume("big", 1000, DiskType.MOUNT, 2000))
    assert db.process.container.mounts == (Mount("/var/db", "data", read_only=True),)
    assert (db.rollout.ordered_start, db.replace_unreachable_after_s) == (False, None)


def test_a_mesos_container_that_only_holds_volumes_is_no_container():
    assert app(container={"type": "MESOS", "volumes": [DATA]}).process.container is None


@pytest.mark.parametrize(
    ("instances", "floor", "ceiling", "surges"),
    [
        (4, 1, 0, True),  # No room, so Marathon adds one.
        (1, 0.5, 0, True),  # The floor rounds up to every instance.
        (4, 0.5, 0, False),
        (1, 0, 0, False),
        (0, 0, 0, False),
        (4, 0.5, 0.2, False),  # The ceiling rounds down to none.
        (5, 0.5, 0.2, True),
    ],
)
def test_an_update_surges_when_marathons_would(instances, floor, ceiling, surges):
    strategy = {"minimumHealthCapacity": floor, "maximumOverCapacity": ceiling}
    rollout = app(instances=instances, upgradeStrategy=strategy).rollout
    assert (rollout.min_healthy, rollout.max_surge > 0) == (floor, surges)
    assert rollout.max_surge <= max(ceiling, 1 / 100_000)


def test_zero_failures_means_never_kill():
    health = app(healthChecks=[{"protocol": "TCP", "maxConsecutiveFailures": 0}]).process.health
    assert (health.probe, health.max_failures) == (Probe.TCP, 2**32 - 1)


def test_command_and_readiness_checks():
    process = app(
        portDefinitions=[{}, {"name": "http-api"}],
        healthChecks=[{"protocol": "COMMAND", "command": {"value": "true"}}],
        readinessChecks=[{}],
    ).process
    assert (process.health.probe, process.health.command) == (Probe.COMMAND, "true")
    assert process.readiness == Check(
        Probe.HTTP, port_index=1, interval_s=30, ready_statuses=(200,)
    )


def resident(volume=DATA, **fields):
    return {"container": {"volumes": [{"containerPath": "/a", "hostPath": "/a"}, volume]}} | fields


REFUSED = [
    ("dependencies", {"dependencies": ["/db"]}),
    ("tty", {"tty": True}),
    ("role", {"role": "shop"}),
    ("executor", {"executor": "/bin/mine"}),
    ("killSelection", {"killSelection": "OLDEST_FIRST"}),
    ("resourceLimits", {"resourceLimits": {"cpus": "unlimited"}}),
    ("ipAddress", {"ipAddress": {}}),
    ("env.KEY", {"env": {"KEY": {"secret": "key"}}}),
    ("networks[0].mode", {"networks": [{"mode": "container", "name": "overlay"}]}),
    ("networks[1].mode", {"networks": [{"mode": "host"}, {"mode": "container/bridge"}]}),
    ("container.docker.network", {"container": docker(network="USER")}),
    ("container.docker.pullConfig", {"container": docker(pullConfig={"secret": "a"})}),
    ("container.docker.image", {"container": {"type": "DOCKER"}}),
    ("container.volumes[1].external", resident({"containerPath": "b", "external": {"name": "b"}})),
    ("container.volumes[1].containerPath", resident(DATA | {"containerPath": "/data"})),
    ("container.volumes[1].mode", resident(DATA | {"mode": "RO"})),
    ("container.volumes[1].persistent.size", resident(DATA | {"persistent": {"size": 0}})),
    (
        "container.volumes[1].persistent.profileName",
        resident(DATA | {"persistent": {"size": 1, "profileName": "ssd"}}),
    ),
    ("unreachableStrategy", resident(unreachableStrategy={"inactiveAfterSeconds": 60})),
    ("upgradeStrategy.maximumOverCapacity", resident(upgradeStrategy={"maximumOverCapacity": 1})),
    ("upgradeStrategy.minimumHealthCapacity", {"upgradeStrategy": {"minimumHealthCapacity": 2}}),
    ("healthChecks[1]", {"healthChecks": [{}, {}]}),
    ("healthChecks[0].ignoreHttp1xx", {"healthChecks": [{"ignoreHttp1xx": True}]}),
    ("healthChecks[0].portIndex", {"healthChecks": [{"portIndex": 1}]}),
    ("healthChecks[0].interval_seconds", {"healthChecks": [{"interval_seconds": 1}]}),
    ("readinessChecks[0].portName", {"readinessChecks": [{}], "ports": []}),
    ("readinessChecks[0]", {"readinessChecks": [{"portName": "default"}], "container": docker()}),
    ("ports", {"ports": [1], "portDefinitions": [{"port": 2}]}),
    ("ports[0]", {"ports": [70_000]}),
    ("portDefinitions[0].port", {"portDefinitions": [{"port": 70_000}]}),
    (
        "container.docker.portMappings[0].hostPort",
        {"container": docker(network="BRIDGE", portMappings=[{"hostPort": -1}])},
    ),
    ("uris[0]", {"uris": [""]}),
    ("backoffFactor", {"backoffFactor": 0}),
    ("cpus", {"cpus": -1}),
    ("cmd", {"cmd": None}),
    ("id", {"id": "/"}),
]


@pytest.mark.parametrize(("field", "fields"), REFUSED, ids=[field for field, _ in REFUSED])
def test_what_cannot_be_honoured_is_refused_by_name(field, fields):
    assert list(refusals(json=APP | fields)) == [field]


def test_a_null_is_an_absent_field_but_never_an_absent_entry():
    assert list(refusals(json={"id": None, "apps": [None, APP]})) == ["apps[0]"]
    assert list(refusals(json=APP | {"args": None, "env": {"A": None}})) == ["env.A"]


def test_groups_and_pods_are_refused_by_name():
    group = {"apps": [APP], "dependencies": ["/db"], "pods": [{}], "enforceRole": True}
    assert set(refusals(json=group)) == {"dependencies", "pods", "enforceRole"}
    assert list(refusals(json={"id": "/p", "containers": [{"resources": {}}]})) == ["containers"]


def test_a_problem_among_many_apps_names_its_app():
    [problem] = load(json={"apps": [APP, {"id": "db", "cmd": "a", "cpu": 1}]}).failure()
    assert str(problem) == "f.json: app /db: apps[1].cpu: unknown key; did you mean 'cpus'?"
