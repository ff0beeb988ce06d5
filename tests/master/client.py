"""A bare scheduler client that shares no code with the adapters or with the master."""

import json
import time

import httpx

from stanchion.values.reports import Rescinded
from stanchion_contracts.master import Step

CAPABILITIES = ["PARTITION_AWARE", "MULTI_ROLE", "RESERVATION_REFINEMENT", "TASK_KILLING_STATE"]
MARKER = {"type": "RESCIND", "rescind": {"offer_id": {"value": "marker"}}}


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return result


def http_client(url, **options):
    return httpx.Client(base_url=url, trust_env=False, timeout=60, **{"verify": False} | options)


def records(response):
    buffer = b""
    for chunk in response.iter_raw():
        buffer += chunk
        while b"\n" in buffer:
            size, rest = buffer.split(b"\n", 1)
            if len(rest) < int(size):
                break
            yield json.loads(rest[: int(size)])
            buffer = rest[int(size) :]


def sent_so_far(server, stream_id, events):
    """Every event not yet read, and whether the stream has ended. A marker saves waiting."""
    server.apply(lambda state: Step(state, sent=((stream_id, Rescinded("marker")),)))
    read = []
    for event in events:
        if event == MARKER:
            return read, False
        read.append(event)
    return read, True


def subscribe_call(framework_id=None, **info):
    info = {
        "user": "root",
        "name": "test",
        "roles": ["db"],
        "failover_timeout": 600,
        "capabilities": [{"type": each} for each in CAPABILITIES],
    } | info
    call = {"type": "SUBSCRIBE", "subscribe": {"framework_info": info}}
    if framework_id:
        call["framework_id"] = info["id"] = {"value": framework_id}
    return call


def scalar(name, value, **fields):
    return {"name": name, "type": "SCALAR", "scalar": {"value": value}, **fields}


def task_info(offer, task_id, shell="sleep 300", **fields):
    return {
        "name": task_id,
        "task_id": {"value": task_id},
        "agent_id": offer["agent_id"],
        "resources": [scalar("cpus", 0.1), scalar("mem", 32)],
        "command": {"value": shell},
    } | fields


def launch(*tasks):
    return {"type": "LAUNCH", "launch": {"task_infos": list(tasks)}}


class Client:
    def __init__(self, url, framework_id=None, options=None, **info):
        self.http = http_client(url, **options or {})
        call = subscribe_call(framework_id, **info)
        request = self.http.build_request("POST", "/api/v1/scheduler", json=call)
        self.response = self.http.send(request, stream=True)
        self.stream_id = self.response.headers["mesos-stream-id"]
        self.events = records(self.response)
        self.first = next(self.events)
        self.framework_id = self.first.get("subscribed", {}).get("framework_id")
        self.skipped = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.response.close()
        self.http.close()

    def call(self, kind, payload=None, **options):
        body = {"type": kind, "framework_id": self.framework_id, kind.lower(): payload}
        headers = {"Mesos-Stream-Id": self.stream_id}
        return self.http.post("/api/v1/scheduler", json=body, headers=headers, **options)

    def accept(self, offer, *operations, refuse_s=0):
        payload = {"offer_ids": [offer["id"]], "operations": operations}
        answer = self.call("ACCEPT", payload | {"filters": {"refuse_seconds": refuse_s}})
        assert answer.status_code == 202, answer.text

    def next(self, kind):
        for position, event in enumerate(self.skipped):
            if event["type"] == kind:
                return self.skipped.pop(position).get(kind.lower())
        for event in self.events:
            if event["type"] == kind:
                return event.get(kind.lower())
            self.skipped.append(event)
        raise EOFError(f"the stream ended before any {kind}")

    def offers(self):
        return self.next("OFFERS")["offers"]

    def status(self):
        """The next status, acknowledged."""
        status = self.next("UPDATE")["status"]
        if "uuid" in status:
            self.call("ACKNOWLEDGE", {key: status[key] for key in ("agent_id", "task_id", "uuid")})
        return status

    def status_after_running(self):
        while (status := self.status())["state"] in ("TASK_STARTING", "TASK_RUNNING"):
            if "reason" in status:
                break
        return status
