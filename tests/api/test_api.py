"""The API over real HTTP, in front of a running loop."""

import socket
from base64 import b64encode
from contextlib import contextmanager

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from returns.result import Failure

from stanchion import Status, TaskState
from stanchion_adapters.api.app import create_app
from stanchion_adapters.api.messages import BODY_BYTES_MAX
from stanchion_adapters.api.operations import ENDPOINTS
from stanchion_adapters.api.server import serving
from stanchion_adapters.files.load import load_contents
from tests.support.runtime import Rig, service
from tests.support.scheduler import PATIENCE_S, TOKEN

ODD = 'a/b c?"d"#é%2F\\{x}'
CHANGES = [endpoint.path for endpoint in ENDPOINTS if endpoint.body]


@contextmanager
def client_of(rig):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        serving(create_app(rig.scheduler, TOKEN, load_contents), listener),
        httpx.Client(
            base_url=f"http://127.0.0.1:{listener.getsockname()[1]}",
            headers={"Authorization": f"Bearer {TOKEN}"},
            trust_env=False,
            verify=False,
            timeout=PATIENCE_S,
        ) as client,
    ):
        yield client


@pytest.fixture
def rig():
    with Rig(service(), service(ODD, instances=0)) as running:
        running.subscribed()
        yield running


@pytest.fixture
def api(rig):
    with client_of(rig) as client:
        yield client


def apply(api, text, name="services.toml", **query):
    files = [{"name": name, "content": b64encode(text.encode()).decode()}]
    return api.post("/v1/apply", json={"files": files}, params=query)


def test_every_change_needs_the_token(rig, api):
    stored = dict(rig.memory.records)
    for path in CHANGES:
        for given in b"", b"Bearer", b"Bearer wrong", b"Bearer \xe9", f"Basic {TOKEN}":
            body = {"service": "web", "count": 9}
            response = api.post(path, json=body, headers={"Authorization": given})
            assert (response.status_code, response.json()["cause"]) == (401, "unauthorized")
        assert api.get(path).status_code == 405
    assert rig.memory.records == stored


def test_a_change_is_stored_before_it_is_answered_and_a_dry_run_is_not(rig, api):
    body = {"service": "web", "count": 9}
    assert api.post("/v1/scale?dry_run=true", json=body).json()["dry_run"] is True
    assert b'"count":1' in rig.memory.records["services/web"]
    assert api.post("/v1/scale", json=body).status_code == 200
    assert b'"count":9' in rig.memory.records["services/web"]


@pytest.mark.parametrize(
    ("path", "body", "status", "says"),
    [
        ("/v1/scale", b'{"service": "web", "count": "many"}', 400, "$.count"),
        ("/v1/scale", b'{"service": "web", "count": -1}', 400, "not between"),
        ("/v1/scale", b'{"service": "\xff", "count": 1}', 400, "cannot read"),
        ("/v1/scale?dryrun=true", b'{"service": "web", "count": 2}', 400, "dryrun"),
        ("/v1/scale", b"[" * 100_000, 400, "cannot read"),
        ("/v1/scale", b" " * (BODY_BYTES_MAX + 1), 413, "limit of 1 MiB"),
        ("/v1/remove?dry_run=true", b'{"service": "db"}', 404, "no service 'db'"),
        ("/v1/restart", b'{"service": "web", "index": 5}', 404, "no instance 5"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_refused_and_changes_nothing(rig, api, path, body, status, says):
    stored = dict(rig.memory.records)
    response = api.post(path, content=body)
    assert response.status_code == status and says in response.json()["message"]
    assert rig.memory.records == stored


def test_an_odd_name_stays_text_in_urls_and_metrics(api):
    (shown,) = api.get("/v1/status", params={"service": ODD}).json()["services"]
    assert shown["name"] == ODD
    assert api.get("/v1/explain", params={"service": ODD}).json() == []
    families = {f.name: f for f in text_string_to_metric_families(api.get("/metrics").text)}
    samples = families["stanchion_service_wanted"].samples
    assert {s.labels["service"]: s.value for s in samples} == {ODD: 0, "web": 1}
    assert families["stanchion_subscribed"].samples[0].value == 1


DEFINITION = """
[services.db]
cmd = "serve --password {secret}"
cpus = {cpus}
mem = 64
instances = 2
env = {{ PASSWORD = "{secret}", SAME = "same" }}
fetch = ["https://me:{secret}@files.example/{archive}?key={secret}"]
"""


def definition(secret, cpus=1, archive="a.tgz"):
    return DEFINITION.format(secret=secret, cpus=cpus, archive=archive)


def test_a_difference_names_each_field_and_shows_no_secret(rig, api):
    assert apply(api, definition("hunter2")).json()["differences"][0]["action"] == "create"
    assert apply(api, definition("hunter2")).json()["differences"][0]["action"] == "keep"
    api.post("/v1/scale", json={"service": "db", "count": 5})
    assert (
        apply(api, definition("hunter2"), dry_run=True).json()["differences"][0]["action"]
        == "adjust"
    )
    response = apply(api, definition("hunter3", cpus=1.5, archive="b.tgz"), dry_run=True)
    (difference,) = response.json()["differences"]
    assert difference["action"] == "update"
    assert {edit["field"]: (edit["old"], edit["new"]) for edit in difference["edits"]} == {
        "cpus": ("1", "1.5"),
        "instances": ("5", "2"),
        "cmd": ("(hidden)", "(hidden)"),
        "env.PASSWORD": ("(hidden)", "(hidden)"),
        "fetch[0].uri": (
            "https://***@files.example/a.tgz?***",
            "https://***@files.example/b.tgz?***",
        ),
    }
    assert b"hunter3" not in rig.memory.records["services/db"]
    assert "hunter" not in api.get("/v1/status").text + api.get("/metrics").text


def test_an_explanation_hides_the_credentials_that_mesos_quotes(rig, api):
    (task,) = rig.streams[0].run_tasks()
    message = "Failed to fetch 'https://me:hunter2@files.example/a'"
    rig.streams[0].deliver(Status(task.id, TaskState.FAILED, "a1", message=message))
    rig.until(lambda state: state.instances["web", 0].failures)
    text = api.get("/v1/explain?service=web").text
    assert "hunter2" not in text and "files.example" in text


def test_an_apply_with_one_bad_service_applies_none(rig, api):
    response = apply(api, definition("x") + '[services.bad]\ncmd = "x"\ncpu = 1\nmem = 32\n')
    assert response.status_code == 400
    assert "services.toml: services.bad.cpu" in response.json()["message"]
    assert "services/db" not in rig.memory.records


def test_a_survey_that_fails_says_so(rig, api):
    rig.on_survey = lambda: Failure("the master is down")
    response = api.post("/v1/volumes/survey")
    assert response.status_code == 503 and "the master is down" in response.text


def test_a_standby_is_healthy_but_not_ready_and_points_to_the_leader(rig, api):
    assert api.get("/readyz").status_code == 200
    with (
        Rig(memory=rig.memory, address="http://127.0.0.1:2") as standby,
        client_of(standby) as other,
    ):
        assert other.get("/healthz").json() == {"leading": False}
        assert other.get("/readyz").status_code == 503
        assert "stanchion_leading 0.0" in other.get("/metrics").text
        response = other.get("/v1/status?service=a%2Fb")
    assert response.status_code == 307
    assert response.headers["Location"] == f"{rig.scheduler.address}/v1/status?service=a%2Fb"


def test_a_standby_with_the_leaders_own_address_does_not_redirect_to_itself(rig):
    with Rig(memory=rig.memory) as standby, client_of(standby) as other:
        assert other.get("/v1/status").status_code == 503


def test_the_openapi_document_describes_every_endpoint(api):
    document = api.get("/openapi.json").json()
    assert list(document["paths"]) == [endpoint.path for endpoint in ENDPOINTS]
    scale = document["paths"]["/v1/scale"]["post"]
    assert scale["security"] == [{"token": []}]
    schema = scale["requestBody"]["content"]["application/json"]["schema"]
    assert schema == {"$ref": "#/components/schemas/Scale"}
    assert document["components"]["schemas"]["Scale"]["required"] == ["service", "count"]


def test_a_wrong_path_or_method_is_answered_in_json(api):
    for path, status in ("/v1/nothing", 404), ("/v1/scale", 405):
        response = api.get(path)
        assert (response.status_code, response.json()["cause"]) == (status, "not-found")


def test_dropping_the_autoscaling_is_one_line_of_the_difference(api):
    plain = '[services.worker]\ncmd = "work"\ninstances = 0\n'
    trigger = 'type = "stan", monitors = ["http://127.0.0.1"], subject = "s", queue_group = "g"'
    apply(api, f"{plain}autoscale = {{ triggers = [{{ {trigger} }}] }}").raise_for_status()
    (difference,) = apply(api, plain, dry_run=True).json()["differences"]
    assert [(edit["field"], edit["new"]) for edit in difference["edits"]] == [("autoscale", None)]
