"""The fake master's own costs: a transition of the model, and launching tasks over HTTP."""

import json
import threading
import time
from http.client import HTTPConnection
from urllib.parse import urlsplit

from stanchion.values import calls
from stanchion_contracts import master
from stanchion_contracts.master.server import FakeMasterServer
from tests.master.client import Client, launch, task_info
from tests.master.wandering import CPU, DISK, PROCESS, volume

TASKS_PER_AGENT = 10


def stateful_task_life():
    """Each state from a subscription to the end of one task with a volume."""
    request = calls.Subscribe(calls.Framework("test", "db"))
    yield (step := master.subscribe(master.cluster(2), "s", request))
    yield (step := master.allocate(step.state, "a1"))
    task = calls.TaskInfo("t", "t", "a1", (CPU, volume("v")), PROCESS)
    operations = calls.Reserve((DISK,)), calls.Create((volume("v"),)), calls.Launch((task,))
    yield (step := master.call(step.state, "s", calls.Accept(("a1-O0",), operations)))
    ref = master.Ref("a1", "fake-0000", "t")
    for move in master.start_task, master.report_health, master.end_task:
        yield (step := move(step.state, ref))
        while step.sent:
            done = calls.Acknowledge("t", "a1", step.sent[0][1].uuid)
            yield (step := master.call(step.state, "s", done))


def transition_us():
    started = time.process_time()
    hashes = [hash(step.state) for _ in range(500) for step in stateful_task_life()]
    return (time.process_time() - started) / len(hashes) * 1e6


def launch_over_http(agents):
    """The server's CPU seconds, and the calls made, until every task runs and is healthy."""
    with FakeMasterServer(agents, log_max=0) as server, Client(server.url) as client:
        thread = next(each for each in threading.enumerate() if each.name == "master")
        connection = HTTPConnection(urlsplit(server.url).netloc)
        headers = {"Content-Type": "application/json", "Mesos-Stream-Id": client.stream_id}

        def call(kind, payload):
            body = {"type": kind, "framework_id": client.framework_id, kind.lower(): payload}
            connection.request("POST", "/api/v1/scheduler", json.dumps(body).encode(), headers)
            connection.getresponse().read()

        check = {"type": "TCP", "tcp": {"port": 1}}
        for offer in client.offers():
            ids = (f"{offer['hostname']}-{n}" for n in range(TASKS_PER_AGENT))
            tasks = launch(*(task_info(offer, each, health_check=check) for each in ids))
            call("ACCEPT", {"offer_ids": [offer["id"]], "operations": [tasks]})
        call("SUPPRESS", {})
        seen = set()
        for event in client.events:
            if event["type"] == "UPDATE":
                status = event["update"]["status"]
                call("ACKNOWLEDGE", {key: status[key] for key in ("agent_id", "task_id", "uuid")})
                seen.add(status["uuid"])
                if len(seen) == 3 * TASKS_PER_AGENT * agents:
                    break
        connection.close()
        return time.clock_gettime(time.pthread_getcpuclockid(thread.ident)), len(seen) + agents


def main():
    print(f"one transition and its hash: {min(transition_us() for _ in range(3)):.0f} us")
    for agents in 100, 1000:
        seconds, made = launch_over_http(agents)
        print(
            f"{agents * TASKS_PER_AGENT} tasks on {agents} agents over HTTP:"
            f" {seconds:.1f} s of the server's CPU, {seconds / made * 1e6:.0f} us a call"
        )


if __name__ == "__main__":
    main()
