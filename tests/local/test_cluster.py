"""The local cluster's agents, and what it keeps from one start to the next."""

import socket
import subprocess
import sys

import pytest

from stanchion.values import ranges
from stanchion_contracts.local import machines
from stanchion_contracts.local.cluster import LocalCluster, LocalClusterError
from tests.local.processes import is_alive, read_pid
from tests.master.client import Client, launch, scalar, task_info, wait_until

RESERVED = scalar("disk", 100, reservations=[{"type": "DYNAMIC", "role": "db"}])
VOLUME = RESERVED | {
    "disk": {"persistence": {"id": "v0"}, "volume": {"container_path": "data", "mode": "RW"}}
}
RESERVE = {"type": "RESERVE", "reserve": {"resources": [RESERVED]}}
CREATE = {"type": "CREATE", "create": {"volumes": [VOLUME]}}
DESTROY = {"type": "DESTROY", "destroy": {"volumes": [VOLUME]}}


def on_volume(offer, task_id, shell):
    return launch(task_info(offer, task_id, shell, resources=[scalar("cpus", 1), VOLUME]))


def ports(cluster):
    agents = sorted(cluster.server.state.agents.items())
    return [next(r.amount for r in agent.total if r.name == "ports") for _, agent in agents]


def test_a_restart_ends_the_tasks_and_keeps_agents_and_data(tmp_path):
    with LocalCluster(tmp_path) as cluster, Client(cluster.url) as client:
        offer, *_ = before = client.offers()
        shell = f"echo kept > data/f; echo $$ > {tmp_path}/pid; sleep 300"
        client.accept(offer, RESERVE, CREATE, on_volume(offer, "old", shell))
        pid = read_pid(tmp_path / "pid")
    assert not is_alive(pid)

    framework_id = client.framework_id["value"]
    with LocalCluster(tmp_path, agents=1) as cluster, Client(cluster.url, framework_id) as client:
        offer, *_ = after = client.offers()
        assert [each["agent_id"] for each in after] == [each["agent_id"] for each in before]
        asked = {"task_id": {"value": "old"}, "agent_id": offer["agent_id"]}
        client.call("RECONCILE", {"tasks": [asked]})
        assert client.status()["state"] == "TASK_GONE"
        client.accept(offer, on_volume(offer, "new", "grep kept data/f"))
        assert client.status_after_running()["state"] == "TASK_FINISHED"


def test_destroying_a_volume_erases_it(tmp_path):
    with LocalCluster(tmp_path, agents=1) as cluster, Client(cluster.url) as client:
        (offer,) = client.offers()
        client.accept(offer, RESERVE, CREATE, on_volume(offer, "write", "touch data/f"))
        assert client.status_after_running()["state"] == "TASK_FINISHED"
    with LocalCluster(tmp_path, agents=1) as cluster, Client(cluster.url) as client:
        (offer,) = client.offers()
        assert list(tmp_path.glob("volumes/*/*/v0/f"))
        client.accept(offer, DESTROY, CREATE, on_volume(offer, "read", "test ! -e data/f"))
        assert client.status_after_running()["state"] == "TASK_FINISHED"


HOST = """
import sys
from stanchion_contracts.local.cluster import LocalCluster
with LocalCluster(sys.argv[1]) as cluster:
    print(cluster.url, flush=True)
    sys.stdin.read()
"""


def test_tasks_do_not_outlive_a_host_that_is_killed(tmp_path):
    argv = [sys.executable, "-c", HOST, str(tmp_path)]
    with (
        subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as host,
        Client(host.stdout.readline().strip()) as client,
    ):
        offer = client.offers()[0]
        shell = f"trap '' TERM HUP; touch data/f; sleep 300 & echo $! > {tmp_path}/pid; wait"
        client.accept(offer, RESERVE, CREATE, on_volume(offer, "stubborn", shell))
        pid = read_pid(tmp_path / "pid")
        host.kill()
    with LocalCluster(tmp_path) as cluster, Client(cluster.url) as client:
        wait_until(lambda: not is_alive(pid))
        offer = client.offers()[0]
        client.accept(offer, on_volume(offer, "next", "test -e data/f"))
        assert client.status_after_running()["state"] == "TASK_FINISHED"


def test_two_clusters_cannot_share_a_directory(tmp_path):
    with LocalCluster(tmp_path), pytest.raises(LocalClusterError, match="in use by another"):
        LocalCluster(tmp_path).__enter__()


def test_a_port_that_is_taken_is_a_clear_error_and_leaves_the_directory_free(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(LocalClusterError, match=str(port)):
            LocalCluster(tmp_path, port).__enter__()
    with LocalCluster(tmp_path) as cluster:
        assert len(cluster.server.state.agents) == 3


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    with LocalCluster(tmp_path):
        pass
    damaged = tmp_path / "agents" / "agent2.json"
    damaged.write_text("{")
    with pytest.raises(LocalClusterError, match=r"agent2\.json is damaged"):
        LocalCluster(tmp_path).__enter__()
    assert damaged.read_text() == "{"


def test_clusters_side_by_side_share_no_dynamic_port(tmp_path):
    with LocalCluster(tmp_path / "a") as first, LocalCluster(tmp_path / "b") as second:
        held = ports(first) + ports(second)
    dynamic = [each[0] for each in held]
    assert ranges.size(ranges.coalesce(dynamic)) == ranges.size(dynamic)
    assert max(end for _, end in dynamic) < 32768
    assert [each[1:] for each in held] == [((8000, 8099),), (), ()] * 2


def test_an_agent_moves_off_ports_that_were_taken_while_it_was_down(tmp_path):
    with LocalCluster(tmp_path) as cluster:
        before = ports(cluster)
    with socket.create_server(("127.0.0.1", before[1][0][0])), LocalCluster(tmp_path) as cluster:
        assert before[1] not in ports(cluster)


def test_every_hostname_is_distinct_and_means_the_same_address():
    names = {machines.hostname(number) for number in range(machines.AGENTS_MAX)}
    assert len(names) == machines.AGENTS_MAX
    for name in names:
        found = socket.getaddrinfo(name, 80, flags=socket.AI_NUMERICHOST)
        assert {address for *_, address in found} == {("127.0.0.1", 80)}


@pytest.mark.parametrize("options", [{"agents": 0}, {"agents": 1000}, {"port": 70_000}])
def test_impossible_options_are_refused(tmp_path, options):
    with pytest.raises(LocalClusterError):
        LocalCluster(tmp_path, **options)
