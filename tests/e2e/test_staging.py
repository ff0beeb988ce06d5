"""dcos-cassandra-service, 2016: "Unable to find a volume with persistence id"."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest

from stanchion.values.offers import Site, attribute_text
from stanchion.values.reports import TaskState
from stanchion_contracts import master
from tests.support.deployment import at_rest, tally

NODE = """
[services.node]
cmd = "exec sleep 600"
volumes = [{{ path = "data", size = 16 }}]
fetch = ["{uri}"]
kill_grace = 1
"""
ATTRIBUTES = {"host": "big", "kernel": 3.18, "pod": "p1", "rack": 1010.0}
BIG_SITE = Site("big", "big.example", tuple((k, attribute_text(v)) for k, v in ATTRIBUTES.items()))
BIG_RESOURCES = master.agent_resources((31000, 32000), cpus=24, mem=120_635, disk=995_927)


class SlowDownload(BaseHTTPRequestHandler):
    """It keeps a task in staging on a real agent, which must be on this machine."""

    def do_GET(self):
        self.server.released.wait()
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def download():
    with ThreadingHTTPServer(("127.0.0.1", 0), SlowDownload) as server:
        server.released = Event()
        server.uri = f"http://127.0.0.1:{server.server_port}/node.bin"
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


def test_a_task_still_staging_after_a_crash_keeps_its_id_and_its_volume(deployment, fake, download):
    if fake:
        fake.hold_tasks()
    first = deployment.run(
        deployment.write("ring.toml", NODE.format(uri=download.uri)), doomed=True
    )
    (task_id,) = first.until(deployment.tasks, "the launch")
    first.kill()
    (volume,) = deployment.volumes()
    if fake:
        fake.apply(master.add_agent, BIG_SITE, BIG_RESOURCES)

    second = deployment.run("ring.toml")
    second.until(lambda: tally(second, "events", "Status"), "the answer to reconciliation")
    second.until(lambda: tally(second, "calls", "Decline"), "an offer to be turned down")
    at_rest(second)
    assert [(t["id"], t["state"]) for t in second.service("node")["tasks"]] == [
        (task_id, "staging")
    ]
    assert deployment.tasks() == {task_id: TaskState.STAGING}

    download.released.set()
    if fake:
        assert fake.state.agents["big"].offers_made
        fake.release_tasks()
    assert [task["id"] for task in second.settled("node")["tasks"]] == [task_id]
    assert deployment.tasks() == {task_id: TaskState.RUNNING}
    assert deployment.volumes_in_use() == deployment.volumes() == [volume]
    assert tally(second, "calls", "Accept") == tally(second, "calls", "Kill") == 0


def test_a_missing_volume_is_named_with_its_home_and_its_holder(deployment, fake):
    if not fake:
        pytest.skip("a real agent cannot be cut off from here")
    first = deployment.run(
        deployment.write("ring.toml", NODE.format(uri="file:///node.bin")), doomed=True
    )
    (task,), (volume,) = first.settled("node")["tasks"], deployment.volumes()
    first.kill()
    fake.apply(master.partition_agent, task["agent"])
    fake.apply(master.add_agent, BIG_SITE, BIG_RESOURCES)

    second = deployment.run("ring.toml")
    second.until(lambda: "unreachable" in str(second.service("node")), "the bad news")

    explanation = second.command("explain", "node").stdout
    assert all(part in explanation for part in (volume, task["host"], task["id"])), explanation
    assert len(fake.calls("ACCEPT")) == 1
