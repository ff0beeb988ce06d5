"""Every answer recorded from a real server, read through the adapters over HTTP."""

import copy
import json
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
from msgspec.structs import replace

from stanchion.scaling.readings import Unknown
from stanchion.values.autoscaling import JetStreamQueue, StanQueue
from stanchion_adapters.queues.answers import read_channelsz, read_jsz
from stanchion_adapters.queues.monitors import Monitors
from stanchion_contracts.queues.monitor import FakeMonitor, Role

RECORDINGS = Path(__file__).parents[1] / "recordings"


def load(kind):
    paths = sorted((RECORDINGS / kind).glob("*.json"))
    return {path.stem: json.loads(path.read_bytes()) for path in paths}


STAN, JETSTREAM = load("stan"), load("jetstream")

# What the node that gave an answer says of itself. The rest stand alone.
SERVERZ = {
    "cluster_follower": "aux_serverz_cluster_follower",
    "cluster_leader": "aux_serverz_cluster_leader",
    "cluster_node_cut_off": "aux_serverz_cluster_node_cut_off",
    "ft_a": "aux_serverz_ft_active",
    "ft_standby": "aux_serverz_ft_standby",
    "not_a_streaming_server": "not_a_streaming_server",
}
STAN_UNKNOWN = ("aux_", "cluster_follower", "cluster_node_cut_off", "ft_standby", "not_a_streaming")
JETSTREAM_UNKNOWN = (
    *("aux_bad", "aux_offset", "aux_varz", "aux_without", "jetstream_disabled"),
    *("cluster_follower", "cluster_consumer", "cluster_no_quorum", "cluster_single_replica_other"),
)
# The answer cannot show that these messages will never be delivered.
TOO_HIGH = {
    "messages_no_subscription_new_only_worker": 500,
    "truncated_pending_dropped": 3,
    "max_deliver_exhausted": 3,
}


def true_lag(name, recording):
    return TOO_HIGH.get(name, recording["truth"]["unprocessed"])


def lag_of(reading):
    return None if isinstance(reading, Unknown) else reading.lag


def replay(node, path, recording):
    node.set_page(path, recording["body"], recording["status"])


def stan_queue(recording, *monitors):
    watch = recording["watch"]
    return StanQueue(monitors, watch["subject"], watch["durableName"], watch["queueGroup"])


@pytest.fixture
def node():
    with FakeMonitor() as monitor:
        yield monitor


@pytest.mark.parametrize("name", STAN)
def test_stan_answer_gives_the_true_lag_or_unknown(name, node):
    recording = STAN[name]
    serverz = next((v for k, v in SERVERZ.items() if name.startswith(k)), "aux_serverz_standalone")
    replay(node, "/streaming/serverz", STAN[serverz])
    replay(node, "/streaming/channelsz", recording)
    reading = Monitors().read(stan_queue(recording, node.url))
    if name.startswith(STAN_UNKNOWN):
        assert isinstance(reading, Unknown)
    else:
        assert lag_of(reading) == true_lag(name, recording)
        recorded = dict(parse_qsl(urlsplit(recording["request"]).query))
        assert node.requests[-1].query.items() <= recorded.items()


@pytest.mark.parametrize("name", [name for name in STAN if "truth_note" not in STAN[name]])
def test_stan_formula_is_exact_whichever_node_answered(name):
    recording = STAN[name]
    queue = stan_queue(recording)
    reading = read_channelsz(
        recording["body"], durable_name=queue.durable_name, queue_group=queue.queue_group
    )
    assert lag_of(reading) == recording["truth"]["unprocessed"]


@pytest.mark.parametrize("name", JETSTREAM)
def test_jetstream_answer_gives_the_true_lag_or_unknown(name, node):
    recording = JETSTREAM[name]
    replay(node, "/jsz", recording)
    expected = None if name.startswith(JETSTREAM_UNKNOWN) else true_lag(name, recording)
    assert expected is not None or "truth_note" in recording
    assert lag_of(Monitors().read(JetStreamQueue((node.url,), **recording["watch"]))) == expected
    assert lag_of(read_jsz(recording["body"], **recording["watch"])) == expected


def test_a_stan_dict_from_a_cut_off_node_is_unknown():
    reading = read_channelsz(
        STAN["cluster_node_cut_off"]["body"],
        durable_name="dur",
        queue_group="workers",
        serverz=STAN["aux_serverz_cluster_node_cut_off"]["body"],
    )
    assert reading == Unknown("not the cluster's leader: its role is 'Candidate'")


def test_a_jetstream_leader_outweighs_a_follower():
    answers = [JETSTREAM[name]["body"] for name in ("cluster_follower", "cluster_leader")]
    assert lag_of(read_jsz(*answers, stream="ORDERS", consumer="workers")) == 30


@pytest.mark.parametrize(
    ("name", "lag"), [("cluster_consumer_missing", 25), ("cluster_single_replica_other_node", 0)]
)
@pytest.mark.parametrize("server_ids", ["aaa", "ab", "abc"])
def test_absence_from_a_cluster_takes_the_word_of_every_node(name, lag, server_ids):
    answers = [JETSTREAM[name]["body"] | {"server_id": each} for each in server_ids]
    reading = read_jsz(*answers, stream="ORDERS", consumer="workers")
    assert lag_of(reading) == (lag if server_ids == "abc" else None)


def test_a_server_outside_the_cluster_does_not_speak_for_it():
    names = "cluster_single_replica_other_node", "consumer_missing_stream_empty"
    answers = [JETSTREAM[name]["body"] for name in names]
    assert isinstance(read_jsz(*answers, stream="ORDERS", consumer="workers"), Unknown)


def test_jetstream_lag_never_exceeds_what_is_retained():
    answer = copy.deepcopy(JETSTREAM["pull_pending_and_ack_pending"]["body"])
    answer["account_details"][0]["stream_detail"][0]["state"]["messages"] = 7
    assert lag_of(read_jsz(answer, stream="ORDERS", consumer="workers")) == 7


def shape(value, path=""):
    """Every path in a JSON value, with the type found there."""
    if isinstance(value, dict):
        return {entry for key in value for entry in shape(value[key], f"{path}.{key}")}
    if isinstance(value, list) and value:
        return {entry for item in value for entry in shape(item, f"{path}[]")}
    return {(path, type(value))}


@pytest.mark.parametrize("role", Role)
def test_the_fake_shows_only_fields_that_real_servers_do(role, node):
    stan = StanQueue((), "orders", "dur", "workers")
    node.role = role
    for queue in (stan, replace(stan, queue_group=None), JetStreamQueue((), "ORDERS", "workers")):
        node.set_backlog(queue, 20, 5)
    real = {
        entry for each in (*STAN.values(), *JETSTREAM.values()) for entry in shape(each["body"])
    }
    for page in (
        "streaming/serverz",
        "streaming/channelsz?channel=orders&subs=1",
        "jsz?consumers=1",
    ):
        answer = httpx.get(f"{node.url}/{page}", trust_env=False, timeout=30)
        assert shape(answer.json() if answer.is_success else answer.text) <= real
