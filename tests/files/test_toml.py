import json
import re
import tomllib
from pathlib import Path

import jsonschema
import msgspec
import pytest
from msgspec.structs import fields

from stanchion.values import autoscaling as scaling
from stanchion.values.base import Value
from stanchion.values.needs import Constraint, Needs, Operator, Port, Strategy, Volume
from stanchion.values.process import Check, Container, Fetch, Mount, Network, Probe, Process
from stanchion.values.resources import DiskType
from stanchion.values.services import Backoff, Rollout, Service, version_of
from stanchion_adapters.files.load import load_services
from stanchion_adapters.files.toml.schema import schema_text
from tests.files.loading import SAMPLES, load, refusals, service

DOCS = Path(__file__).parents[2] / "docs"
WEB = '[services.web]\ncmd = "serve"\n'


@pytest.fixture(scope="module")
def everything():
    return load_services([SAMPLES / "everything.toml"]).unwrap()


def test_a_command_is_enough():
    assert service(toml=WEB) == Service("web", Needs.of(cpus=0.1, mem=128), Process("serve"))


def test_a_stateless_service(everything):
    dns = Port("dns", 0, 53, "udp", 10053, (("vip", "dns"),))
    ports = [Port("http"), Port(number=9000), dns]
    assert everything[0] == Service(
        "web",
        Needs.of(cpus=0.5, mem=1536, disk=200, licences=2, ports=ports, roles=["*", "web"]),
        Process(
            shell="serve --greeting 'héllo'",
            env=(("DEBUG", "false"), ("MODE", "café"), ("WORKERS", "4")),
            user="www",
            labels=(("team", "shop"),),
            fetch=(
                Fetch("https://example.org/site.tgz"),
                Fetch("https://example.org/run", False, True, True, "bin/run"),
            ),
            container=Container(
                image="shop/web:2",
                network=Network.BRIDGE,
                mounts=(Mount("/ssl", "/etc/ssl", read_only=True),),
                force_pull=True,
                privileged=True,
                parameters=(("cap-add", "NET_ADMIN"), ("label", "a=b")),
            ),
            health=Check(Probe.HTTPS, None, "/ping", 0, 8443, 1, 2, 0.5, 120, 5),
            kill_grace_s=30,
        ),
        instances=3,
        constraints=(
            Constraint("hostname", Operator.UNIQUE),
            Constraint("rack", Operator.LIKE, "r[0-9] east"),
            Constraint("hostname", Operator.WITH, "db"),
        ),
        strategy=Strategy.PACK,
        rollout=Rollout(0.5, 1),
        backoff=Backoff(2, 3, 3600, 600),
        replace_unreachable_after_s=None,
        staging_timeout_s=600,
    )


def test_a_stateful_service(everything):
    db = everything[1]
    data = Volume("data", 10_240_000, DiskType.MOUNT, 1_048_576_000)
    assert db.needs.volumes == (data, Volume("log", 64_000))
    assert db.process.argv == ("database", "--threads", "8")
    assert db.process.health == Check(Probe.COMMAND, "test -e data/ok")
    ready = Check(Probe.HTTP, path="/ready", port_index=1, ready_statuses=(200, 204))
    assert db.process.readiness == ready


def test_a_single_copy_neither_surges_nor_replaces_an_unreachable_task(everything):
    assert everything[2].rollout == Rollout(min_healthy=0.5, max_surge=0)
    assert everything[2].replace_unreachable_after_s is None


def test_autoscaling(everything):
    tls = scaling.TlsFiles("ca.pem", "cert.pem", "key.pem")
    stan = scaling.StanQueue(("https://stan:8222",), "orders", "shop", "packers", tls)
    monitors = ("http://nats-1:8222", "http://nats-2:8222")
    jetstream = scaling.JetStreamQueue(monitors, "MAIL", "senders", "shop")
    assert everything[2].autoscaling == scaling.Autoscaling(
        triggers=(scaling.Trigger(stan, 100, 5), scaling.Trigger(jetstream)),
        min_replicas=2,
        max_replicas=20,
        poll_interval_s=5,
        cooldown_s=60,
        initial_cooldown_s=15,
        idle_replicas=0,
        tolerance=0.2,
        scale_up=scaling.Pace(10, (scaling.RateLimit(4, 15),), scaling.Select.MIN),
        scale_down=scaling.Pace(None, (scaling.RateLimit(50, 60, scaling.RateUnit.PERCENT),)),
        fallback=scaling.Fallback(3, 5, scaling.FallbackBehavior.CURRENT_IF_HIGHER),
        paused=True,
        paused_replicas=1,
        pause_scale_up=True,
        pause_scale_down=True,
        force_active=True,
    )


def test_every_field_of_a_service_is_reachable_from_toml(everything):
    def settings(value):
        if isinstance(value, tuple):
            for item in value:
                yield from settings(item)
        elif isinstance(value, Value):
            for field in fields(value):
                held = getattr(value, field.name)
                yield f"{type(value).__name__}.{field.name}", held != field.default
                yield from settings(held)

    seen = list(settings(everything))
    never_set = {name for name, _ in seen} - {name for name, changed in seen if changed}
    assert never_set == {"JetStreamQueue.tls"}  # Read by the same line as STAN's.


def test_services_survive_being_stored(everything):
    stored = msgspec.json.encode(everything)
    assert msgspec.json.decode(stored, type=tuple[Service, ...]) == everything


def test_respelling_a_service_restarts_nothing():
    first = service(toml=WEB + 'mem = 1024\nports = [80]\nenv = { A = "1", B = "2" }')
    second = service(toml=WEB + 'mem = "1 GiB"\nports = ["80"]\nenv = { B = 2, A = 1 }')
    assert version_of(first) == version_of(second)


STAN = 'type = "stan", monitors = ["http://a"], subject = "s", queue_group = "g"'


@pytest.mark.parametrize(
    ("line", "field", "cause"),
    [
        ("instnces = 2", "instnces", "did you mean 'instances'?"),
        ("memory = 2", "memory", "did you mean 'mem'?"),
        ('strategy = "spred"', "strategy", "did you mean 'spread'?"),
        ("instances = 1.5", "instances", "expected a whole number, not a fraction"),
        ('mem = "1,024"', "mem", "a size like"),
        ("mem = true", "mem", "a size like"),
        ("cpus = nan", "cpus", "from 0.001"),
        ("cpus = 0.0001", "cpus", "from 0.001"),
        ("resources = { seats = -1 }", "resources.seats", "from 0.001"),
        ("resources = { cpus = 1 }", "resources.cpus", "on the service itself"),
        ("env = { V = 1.10 }", "env.V", "in quotes"),
        ('env = { command = "\\u0000" }', "env.command", "NUL"),
        ('args = ["a"]', "args", "not both"),
        ("kill_grace = -1", "kill_grace", "from 0"),
        ("staging_timeout = 0", "staging_timeout", "from 0.001"),
        ("replace_unreachable_after = -1", "replace_unreachable_after", "from 0"),
        ("backoff.max = -1", "backoff.max", "from 0"),
        ("update.max_surge = 0", "update", "no update could start"),
        ("single_copy = true\nupdate.max_surge = 1", "update.max_surge", "no effect"),
        ("single_copy = true\nreplace_unreachable_after = 5", "replace_unreachable_after", "waits"),
        ('volumes = [{ path = "/data", size = 1 }]', "volumes[0].path", "slash"),
        ('volumes = [{ path = "data" }]', "volumes[0].size", "required"),
        ("ports = [80, 80]", "ports[1].number", "twice"),
        ('constraints = ["rack UNIQ"]', "constraints[0]", "did you mean 'UNIQUE'?"),
        ('constraints = ["rack"]', "constraints[0]", "an operator"),
        ('health = { http = "/" }', "health.port", "the service has no port to check"),
        ('health = { http = "ping", port = 80 }', "health.http", "must start with '/'"),
        ('health = { cmd = "true", tcp = true }', "health", "exactly one of"),
        ('health = { cmd = "true", interval = 0 }', "health.interval", "from 0.001"),
        ('ports = ["http"]\nhealth = { tcp = true, port = "htp" }', "health.port", "'http'?"),
        ("container = {}", "container.image", "required"),
        ('container = { image = "a", parameters = ["--rm"] }', "container.parameters[0]", "="),
        (
            f"autoscale = {{ min = 9, max = 2, triggers = [{{ {STAN} }}] }}",
            "autoscale.min",
            "above",
        ),
        (
            f'autoscale.triggers = [{{ {STAN}, stream = "s" }}]',
            "autoscale.triggers[0].stream",
            "only to a jetstream",
        ),
        (
            f'autoscale.triggers = [{{ {STAN}, durable_name = "a:b" }}]',
            "autoscale.triggers[0].durable_name",
            "colon",
        ),
    ],
)
def test_a_mistake_is_one_problem_in_the_users_own_spelling(line, field, cause):
    [(found_field, found_cause)] = refusals(toml=WEB + line).items()
    assert found_field == f"services.web.{field}"
    assert cause in found_cause


def test_wrong_keys_types_and_meanings_are_reported_together():
    text = """
        [services.web]
        comand = "serve"
        cpus = "lots"
        volumes = [{ path = "a/b", size = 1 }]
        [services."shop/db"]
        cmd = 5
    """
    assert list(refusals(toml=text)) == [
        "services.web.comand",
        "services.web.cpus",
        'services."shop/db".cmd',
        "services.web.volumes[0].path",
    ]


def test_the_published_schema_is_current():
    """Renew it: python -m stanchion_adapters.files.toml.schema > docs/service.schema.json"""
    assert json.loads((DOCS / "service.schema.json").read_text()) == json.loads(schema_text())


def test_the_schema_takes_what_the_loader_takes():
    schema = jsonschema.Draft202012Validator(json.loads(schema_text()))
    schema.validate(tomllib.loads((SAMPLES / "everything.toml").read_text("utf-8")))
    for mistake in ("memory = 1", 'mem = "lots"', 'kill_grace = "never"'):
        assert not schema.is_valid(tomllib.loads(WEB + mistake))


def test_the_quickstart_has_a_web_service_and_a_stateful_one():
    services = load_services([DOCS / "examples/quickstart.toml"]).unwrap()
    assert [(s.needs.ports[0].number, s.stateful) for s in services] == [
        (8000, False),
        (8001, True),
    ]


def test_the_reference_names_every_key_and_its_examples_load():
    page = (DOCS / "service-file.md").read_text("utf-8")
    tables = json.loads(schema_text())["$defs"].values()
    keys = {key for table in tables for key in table["properties"]}
    assert keys - {"services"} <= set(re.findall(r"`(\w+)`", page))
    examples = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    assert examples
    assert all(load(toml=example).unwrap() for example in examples)
