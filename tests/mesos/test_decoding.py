import json
import subprocess
import sys

import pytest

from stanchion.values.offers import Site, Window
from stanchion.values.reports import (
    AgentLost,
    InverseOffers,
    Offers,
    Rejected,
    Rescinded,
    Status,
    Subscribed,
    TaskState,
)
from stanchion.values.resources import (
    DiskSource,
    DiskType,
    Persistence,
    Reservation,
    Resource,
    subtract,
)
from stanchion_adapters.mesos.codec import CodecError, EventDecoder, decode_offers, decode_status
from stanchion_adapters.mesos.survey import take_survey
from tests.mesos.recordings import LINES, events, operator_answer

REPORTS = {
    "SUBSCRIBED": Subscribed,
    "OFFERS": Offers,
    "RESCIND": Rescinded,
    "INVERSE_OFFERS": InverseOffers,
    "UPDATE": Status,
    "FAILURE": AgentLost,
    "ERROR": Rejected,
    "HEARTBEAT": type(None),
    "UPDATE_OPERATION_STATUS": type(None),
}


def scalar(name="cpus", value=1, **more):
    return {"name": name, "type": "SCALAR", "scalar": {"value": value}, **more}


def offer(*resources, **more):
    ids = {"id": {"value": "o"}, "agent_id": {"value": "a"}}
    return {**ids, "hostname": "h", "resources": list(resources), **more}


def domain(region):
    return {"fault_domain": {"region": {"name": region}, "zone": {"name": f"{region}-1"}}}


def update(**fields):
    return {"task_id": {"value": "t"}, "state": "TASK_RUNNING", **fields}


def recorded_resources(name):
    return {
        resource
        for event in events("OFFERS", name)
        for each in decode_offers(event)
        for resource in each.resources
    }


@pytest.mark.parametrize("name", LINES)
def test_every_recorded_event_decodes(name):
    assert events(name=name)
    for event in events(name=name):
        report = EventDecoder().decode(json.dumps(event).encode())
        assert type(report) is REPORTS[event["type"]]
        assert report == EventDecoder().decode(event)


def test_no_recorded_resource_is_left_out():
    for event in events("OFFERS"):
        for raw, decoded in zip(event["offers"]["offers"], decode_offers(event), strict=True):
            assert [r["name"] for r in raw["resources"]] == [r.name for r in decoded.resources]


def test_the_old_reservation_format():
    recorded = {r.reservations for r in recorded_resources("old-reservation-format") if r.volume}
    assert recorded == {(Reservation("db", dynamic=True, principal="ops"),)}
    (old,) = decode_offers(
        offer(
            scalar(role="*"),
            scalar(role="db"),
            scalar(role="db", reservation={}),
            scalar(role="db", reservation={"labels": {}}),
        )
    )
    assert [resource.reservations for resource in old.resources] == [
        (),
        (Reservation("db"),),
        (Reservation("db", dynamic=True),),
        (Reservation("db", dynamic=True, labels=()),),
    ]
    assert old.role == "*", "so that it pools with the agent's offers that hold no reservation"


def test_recorded_disks_keep_their_source():
    assert {
        DiskSource(DiskType.MOUNT, "/srv/mesos/mnt0"),
        DiskSource(DiskType.PATH, "/srv/mesos/path0"),
    } <= {r.source for r in recorded_resources("mount-and-path-disks") if r.volume}


def test_amounts_are_exact_and_in_normal_form():
    spans = [{"begin": 5, "end": 6}, {"begin": "1", "end": "4"}]
    (decoded,) = decode_offers(
        offer(
            scalar(value=0.0025),
            scalar(value="1.1"),
            scalar("mem", 0),
            {"name": "ports", "type": "RANGES", "ranges": {"range": spans}},
            {"name": "cards", "type": "SET", "set": {"item": ["b", "a"]}},
        )
    )
    assert decoded.resources == (
        Resource("cpus", 1103),
        Resource("ports", ((1, 6),)),
        Resource("cards", frozenset("ab")),
    )


@pytest.mark.parametrize(
    "odd",
    [
        scalar(revocable={}),
        scalar("disk", shared={}),
        scalar("disk", provider_id={"value": "p"}),
        scalar("disk", disk={"source": {"type": "BLOCK"}}),
        scalar("disk", disk={"source": {"type": "RAW", "profile": "fast"}}),
        scalar("disk", disk={"source": {"type": "TAPE"}}),
        scalar(reservations=[{"type": "LEASED", "role": "db"}]),
        {"name": "weights", "type": "TENSOR", "tensor": [1]},
    ],
)
def test_what_could_not_be_handed_back_is_left_out(odd):
    assert decode_offers(offer(odd, scalar("mem")))[0].resources == (Resource("mem", 1000),)


def test_a_site_has_attributes_a_fault_domain_and_gpus():
    attributes = [
        {"name": "rack", "type": "SCALAR", "scalar": {"value": 1.0}},
        {"name": "os", "type": "TEXT", "text": {"value": "débian"}},
        {"name": "slots", "type": "RANGES", "ranges": {"range": [{"begin": 1, "end": 4}]}},
        {"name": "new", "type": "TENSOR"},
    ]
    decoder = EventDecoder()
    subscribed = {"framework_id": {"value": "f"}, "master_info": {"domain": domain("west")}}
    decoder.decode({"type": "SUBSCRIBED", "subscribed": subscribed})
    offers = [
        offer(scalar("gpus"), attributes=attributes, domain=domain("east")),
        offer(scalar("gpus", 0), domain=domain("west")),
        offer(),
    ]
    report = decoder.decode({"type": "OFFERS", "offers": {"offers": offers}})
    texts = ("rack", "1"), ("os", "débian"), ("slots", "[1-4]")
    assert [each.site for each in report.offers] == [
        Site("a", "h", texts, "east", "east-1", has_gpus=True, remote=True),
        Site("a", "h", (), "west", "west-1"),
        Site("a", "h"),
    ]


def test_maintenance_is_in_seconds():
    (inverse,) = EventDecoder().decode(events("INVERSE_OFFERS")[0]).offers
    assert inverse.window.start == pytest.approx(1798914301.519, abs=0.001)
    assert inverse.window.end - inverse.window.start == pytest.approx(3600)
    endless = offer(unavailability={"start": {"nanoseconds": 5 * 10**9}})
    assert decode_offers(endless)[0].maintenance == Window(5.0)


@pytest.mark.parametrize(
    ("check_status", "result"),
    [
        (None, None),
        ({"type": "COMMAND", "command": {}}, -1),
        ({"type": "COMMAND", "command": {"exit_code": 0}}, 0),
        ({"type": "HTTP", "http": {"status_code": 503}}, 503),
        ({"type": "TCP", "tcp": {"succeeded": True}}, 0),
        ({"type": "TCP", "tcp": {"succeeded": False}}, 1),
        ({"type": "GRPC", "grpc": {}}, -1),
    ],
)
def test_readiness_results(check_status, result):
    assert decode_status(update(check_status=check_status)).check == result


def test_an_unknown_state_can_be_acknowledged_and_is_no_end():
    status = decode_status(update(state="TASK_PAUSED", uuid="AAAA", reason="REASON_NEW"))
    assert (status.state, status.uuid, status.reason) == (TaskState.STAGING, "AAAA", "REASON_NEW")
    assert "TASK_PAUSED" in status.message


def test_a_message_that_is_not_utf8_does_not_block_the_task():
    data = b'{"task_id": {"value": "t"}, "state": "TASK_FAILED", "message": "caf\xe9"}'
    assert decode_status(data).message == "caf\N{REPLACEMENT CHARACTER}"


@pytest.mark.parametrize(
    ("event", "report"),
    [
        ({"type": "WEATHER", "weather": [1]}, None),
        ({}, None),
        ({"type": "MESSAGE", "message": {"data": "AAAA"}}, None),
        ({"type": "FAILURE", "failure": {"agent_id": {"value": "a"}, "x": 1}}, AgentLost("a")),
        (
            {
                "type": "FAILURE",
                "failure": {"agent_id": {"value": "a"}, "executor_id": {"value": "e"}},
            },
            None,
        ),
        (
            {
                "type": "RESCIND_INVERSE_OFFER",
                "rescind_inverse_offer": {"inverse_offer_id": {"value": "o"}},
            },
            Rescinded("o"),
        ),
    ],
)
def test_events_that_were_not_recorded(event, report):
    assert EventDecoder().decode(event) == report


@pytest.mark.parametrize(
    "wrap",
    [
        lambda one: one,
        lambda one: [one],
        lambda one: {"offers": [one]},
        lambda one: {"type": "OFFERS", "offers": {"offers": [one]}},
    ],
)
def test_offers_in_every_form(wrap):
    document = wrap(offer(scalar(), hostname="hôte"))
    saved = json.dumps(document, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    for data in (document, saved, saved.encode(), saved.encode("utf-8-sig")):
        (decoded,) = decode_offers(data)
        assert (decoded.site.hostname, decoded.resources) == ("hôte", (Resource("cpus", 1000),))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ([offer(), offer(scalar(value="many"))], "$[1].resources[0].scalar.value"),
        (offer(scalar(value=-1)), "$.resources[0]"),
        (offer(scalar(value="nan")), "$.resources[0].scalar.value"),
        (offer(scalar(value=1e300)), "too large"),
        (offer({"name": "cpus", "type": "SCALAR"}), "'cpus' has no `scalar`"),
        (offer({"name": "p", "ranges": {"range": [{"begin": 2, "end": 1}]}}), "range[0]"),
        ({"offers": [{"id": {"value": "o"}}]}, "`agent_id`"),
        (b"", "not valid Mesos JSON"),
        (b'{"x":' + b"[" * 100_000, "not valid Mesos JSON"),
    ],
    ids=range(9),
)
def test_bad_offers_name_the_field(data, words):
    with pytest.raises(CodecError) as raised:
        decode_offers(data)
    assert words in str(raised.value)


def test_an_event_without_its_payload_is_an_error():
    with pytest.raises(CodecError, match="without `update`"):
        EventDecoder().decode({"type": "UPDATE"})


def survey_of(state, **answers):
    return take_survey(({"GET_MASTER": {}, "GET_MAINTENANCE_SCHEDULE": {}} | answers | state).get)


def test_the_recorded_state_as_a_survey():
    survey = survey_of({"GET_STATE": operator_answer("GET_STATE")})
    (framework,), (task,), (agent,) = survey.frameworks, survey.tasks, survey.agents
    assert (framework.name, framework.roles, framework.principal) == ("example", ("db",), "ops")
    assert task.framework_id == framework.id
    assert task.status == Status(
        "node-0.a", TaskState.RUNNING, agent.site.agent, source="SOURCE_EXECUTOR"
    )
    assert [r.volume for r in task.resources if r.volume] == [
        Persistence("vol-node-0", "data", "ops")
    ]
    assert agent.free == subtract(agent.total, task.resources)
    assert Resource("cpus", 3500) in agent.free


def test_a_survey_has_unreachable_tasks_returning_agents_and_maintenance():
    def task(name, state):
        ids = {key: {"value": name} for key in ("task_id", "framework_id", "agent_id")}
        return {**ids, "state": state, "statuses": [update(state="TASK_STARTING")]}

    agent = {
        "agent_info": {"id": {"value": "a"}, "hostname": "Host", "domain": domain("east")},
        "pid": "slave(1)@10.0.0.1:5051",
        "total_resources": [scalar(), scalar("mem", 8)],
        "allocated_resources": [scalar(value=1.1), scalar("mem", 3)],
    }
    state = {
        "get_tasks": {
            "tasks": [task("up", "TASK_RUNNING"), task("over", "TASK_FINISHED")],
            "unreachable_tasks": [task("away", "TASK_UNREACHABLE")],
        },
        "get_agents": {"agents": [agent], "recovered_agents": [{"hostname": "b"}]},
    }
    planned = {
        "machine_ids": [{"hostname": "host", "ip": "10.0.0.1"}],
        "unavailability": {"start": {"nanoseconds": 10**9}},
    }
    survey = survey_of(
        {"GET_STATE": {"get_state": state}},
        GET_MASTER={"get_master": {"master_info": {"domain": domain("west")}}},
        GET_MAINTENANCE_SCHEDULE={"get_maintenance_schedule": {"schedule": {"windows": [planned]}}},
    )
    assert [each.status for each in survey.tasks] == [
        Status("up", TaskState.RUNNING, "up"),
        Status("away", TaskState.UNREACHABLE, "away"),
    ]
    assert survey.returning_agents == 1
    (surveyed,) = survey.agents
    assert surveyed.site.remote
    assert (surveyed.free, surveyed.maintenance) == ((Resource("mem", 5000),), Window(1.0))


def test_an_answer_without_the_state_is_not_an_empty_cluster():
    with pytest.raises(CodecError, match="get_state"):
        survey_of({"GET_STATE": {}})


def test_the_codec_loads_no_client_library():
    code = "import sys, stanchion_adapters.mesos.codec; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"httpx", "kazoo", "pymesos", "ssl"}.isdisjoint(loaded)
