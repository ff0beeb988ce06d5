from collections import Counter

import pytest
from msgspec.structs import replace

from stanchion.values import calls
from stanchion.values.calls import Framework, Launch, Subscribe, TaskInfo
from stanchion.values.needs import Port
from stanchion.values.process import Check, Container, Engine, Fetch, Mount, Network, Probe, Process
from stanchion_adapters.mesos import wire
from stanchion_adapters.mesos.codec import encode_call, encode_operations, encode_subscribe
from stanchion_adapters.mesos.resources import decode_resources
from tests.mesos.recordings import LINES


def resources(recorded):
    return decode_resources(wire.parse(each, wire.Resource) for each in recorded)


def check(recorded, command):
    return Check(
        Probe.COMMAND,
        command["value"],
        delay_s=recorded["delay_seconds"],
        interval_s=recorded["interval_seconds"],
        grace_s=recorded.get("grace_period_seconds", 0),
        max_failures=recorded.get("consecutive_failures", 0),
    )


def task(info):
    health, readiness = info.get("health_check"), info.get("check")
    process = Process(
        shell=info["command"]["value"],
        labels=tuple((e["key"], e["value"]) for e in info.get("labels", {}).get("labels", ())),
        health=health and check(health, health["command"]),
        readiness=readiness and check(readiness, readiness["command"]["command"]),
    )
    name, agent = info["task_id"]["value"], info["agent_id"]["value"]
    return TaskInfo(name, info["name"], agent, resources(info["resources"]), process)


def operation(recorded):
    body = recorded[recorded["type"].lower()]
    match recorded["type"]:
        case "LAUNCH":
            return Launch(tuple(map(task, body["task_infos"])))
        case "GROW_VOLUME":
            return calls.Grow(*resources([body["volume"], body["addition"]]))
    (listed,) = body.values()
    return getattr(calls, recorded["type"].title())(resources(listed))


def call(recorded):
    """What a scheduler would have to say to make the recorded call."""
    body = recorded.get(recorded["type"].lower(), {})
    offer_ids = tuple(each["value"] for each in body.get("offer_ids", ()))
    refuse_s = body.get("filters", {}).get("refuse_seconds", 5)

    def ids(of):
        return of["task_id"]["value"], of.get("agent_id", {}).get("value")

    match recorded["type"]:
        case "ACCEPT":
            return calls.Accept(offer_ids, tuple(map(operation, body["operations"])), refuse_s)
        case "DECLINE":
            return calls.Decline(offer_ids, refuse_s)
        case "KILL":
            return calls.Kill(*ids(body))
        case "ACKNOWLEDGE":
            return calls.Acknowledge(*ids(body), body["uuid"])
        case "RECONCILE":
            return calls.Reconcile(tuple(map(ids, body.get("tasks", ()))))
    return getattr(calls, recorded["type"].title())()


def leaves(data, path=()):
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from leaves(value, (*path, key))
    else:
        yield path, data


def test_calls_are_those_that_a_real_master_accepted():
    compared = Counter()
    for name, lines in LINES.items():
        for line in lines:
            recorded = line.get("call")
            if not recorded or line["status"] != 202 or name == "old-reservation-format":
                continue
            if recorded["type"] in ("ACKNOWLEDGE_OPERATION_STATUS", "RECONCILE_OPERATIONS"):
                continue
            ours = dict(leaves(encode_call(call(recorded), recorded["framework_id"]["value"])))
            theirs = {path: value for path, value in leaves(recorded) if path[3:4] != ("id",)}
            assert {path: ours.get(path) for path in theirs} == theirs
            spelled_out = {"refuse_seconds", "shell", "nanoseconds", "timeout_seconds"}
            assert {path[-1] for path in ours.keys() - theirs.keys()} <= spelled_out
            compared.update(value for path, value in theirs.items() if path[-1] == "type")
    assert set(compared) >= {
        *("ACCEPT", "DECLINE", "KILL", "ACKNOWLEDGE", "RECONCILE", "SUPPRESS", "REVIVE"),
        *("TEARDOWN", "LAUNCH", "RESERVE", "UNRESERVE", "CREATE", "DESTROY", "GROW_VOLUME"),
    }


def test_subscribe_is_the_recorded_one_with_two_more_capabilities():
    recorded = [
        line["call"]
        for line in LINES["master-failover"]
        if line.get("call", {}).get("type") == "SUBSCRIBE"
    ]
    assert {"framework_id" in each for each in recorded} == {True, False}
    for theirs in recorded:
        framework = Framework("example", "db", "ops", failover_timeout_s=600)
        ours = encode_subscribe(Subscribe(framework, theirs.get("framework_id", {}).get("value")))
        capabilities = ours["subscribe"]["framework_info"]["capabilities"]
        assert [capabilities.pop()["type"] for _ in "12"] == ["REGION_AWARE", "GPU_RESOURCES"]
        assert ours == theirs


@pytest.mark.parametrize(("accept", "kind"), [(True, "ACCEPT"), (False, "DECLINE")])
def test_answers_to_inverse_offers(accept, kind):
    assert encode_call(calls.AnswerInverseOffers(("o",), accept, 9), "f") == {
        "framework_id": {"value": "f"},
        "type": f"{kind}_INVERSE_OFFERS",
        f"{kind.lower()}_inverse_offers": {
            "inverse_offer_ids": [{"value": "o"}],
            "filters": {"refuse_seconds": 9},
        },
    }


def launched(ports=(), **process):
    info = TaskInfo("t", "web-0", "a", (), Process(**process), ports)
    (encoded,) = encode_operations([Launch((info,))])[0]["launch"]["task_infos"]
    return encoded


def test_a_command():
    encoded = launched(
        argv=("env", "-0"),
        env=(("EMPTY", ""),),
        user="nobody",
        fetch=(Fetch("http://files/a.tgz", extract=False),),
        kill_grace_s=1.5,
    )
    assert encoded["command"] == {
        "shell": False,
        "value": "env",
        "arguments": ["env", "-0"],
        "environment": {"variables": [{"name": "EMPTY", "value": ""}]},
        "user": "nobody",
        "uris": [
            {"value": "http://files/a.tgz", "extract": False, "executable": False, "cache": False}
        ],
    }
    assert encoded["kill_policy"] == {"grace_period": {"nanoseconds": 1_500_000_000}}


BRIDGED = Container(
    image="nginx", network=Network.BRIDGE, mounts=(Mount("/in", "/out", True),), force_pull=True
)
PORTS = (Port("dns", 31000, 53, "udp,tcp", labels=(("VIP", "x"),)), Port(number=31001))
MAPPINGS = [{"host_port": 31000, "container_port": 53, "protocol": p} for p in ("udp", "tcp")]
VOLUMES = [{"container_path": "/in", "host_path": "/out", "mode": "RO"}]


def test_a_docker_container_keeps_its_entry_point():
    container = replace(BRIDGED, parameters=(("init", "true"),))
    encoded = launched(PORTS, argv=("-g",), container=container)
    assert encoded["command"] == {"shell": False, "arguments": ["-g"]}
    assert encoded["container"] == {
        "type": "DOCKER",
        "volumes": VOLUMES,
        "docker": {
            "image": "nginx",
            "network": "BRIDGE",
            "port_mappings": MAPPINGS,
            "privileged": False,
            "force_pull_image": True,
            "parameters": [{"key": "init", "value": "true"}],
        },
    }


def test_a_mesos_container():
    assert launched(PORTS, container=replace(BRIDGED, engine=Engine.MESOS))["container"] == {
        "type": "MESOS",
        "volumes": VOLUMES,
        "mesos": {"image": {"type": "DOCKER", "docker": {"name": "nginx"}, "cached": False}},
        "network_infos": [{"name": "mesos-bridge", "port_mappings": MAPPINGS}],
    }
    assert launched(PORTS, container=Container(Engine.MESOS))["container"] == {"type": "MESOS"}


def test_ports_can_be_discovered():
    dns = {"number": 31000, "name": "dns", "labels": {"labels": [{"key": "VIP", "value": "x"}]}}
    assert launched(PORTS)["discovery"]["ports"]["ports"] == [
        dns | {"protocol": "udp"},
        dns | {"protocol": "tcp"},
        {"number": 31001, "protocol": "tcp"},
    ]
    assert "discovery" not in launched()


def test_network_checks():
    encoded = launched(
        health=Check(Probe.HTTPS, path="/up", port=443), readiness=Check(Probe.TCP, port=80)
    )
    assert encoded["health_check"]["type"] == "HTTP"
    assert encoded["health_check"]["http"] == {"port": 443, "path": "/up", "scheme": "https"}
    assert (encoded["check"]["type"], encoded["check"]["tcp"]) == ("TCP", {"port": 80})
