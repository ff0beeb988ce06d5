"""Plays the scheduler's side of a recorded conversation to the fake master, and compares the rest.

The recording also plays the world: it says when a process started or ended and what a check gave,
and its notes say what was done to the cluster. All else is up to the master. Its time is the
recording's, so filters and failover timeouts run out when they should, without any waiting.
"""

import json
import re
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from stanchion.values.offers import Site, Window
from stanchion.values.resources import DiskSource, DiskType, Reservation, Resource, milli
from stanchion_contracts import master
from stanchion_contracts.master.server import FakeMasterServer
from tests.master.client import http_client, records, sent_so_far, wait_until

RECORDINGS = Path(__file__).parent.parent / "recordings" / "mesos"

# An event that was on its way as a call left was recorded no later than this after it.
CROSSING_S = 0.015
# The real masters had allocated at least once in any pause this long.
PAUSE_S = 0.3

PRESENCE_ONLY = {"timestamp", "unreachable_time", "port", "pid"}
UNMODELLED_IN_EVENTS = {"container_status"}
UNMODELLED_IN_PAGES = {
    *("registered_time", "reregistered_time", "unregistered_time", "start_time", "elected_time"),
    *("build_date", "build_time", "build_user", "webui_url", "offer_constraints"),
    *("leader", "leader_info", "pid", "hostname", "statuses", "completed_tasks"),
}


class Mismatch(AssertionError):
    pass


def load(name):
    return [json.loads(line) for line in (RECORDINGS / f"{name}.jsonl").read_text().splitlines()]


def replay(lines):
    with ExitStack() as stack:
        server = stack.enter_context(FakeMasterServer(_cluster(lines), manual=True))
        Replay(lines, server, stack).run()


@dataclass
class Arrival:
    event: dict
    due: float | None = None
    """The latest time at which the real master could have sent the same."""


@dataclass
class Listener:
    id: str
    response: object
    opened: float
    events: object
    pending: list = field(default_factory=list)
    ended: bool = False


class Replay:
    def __init__(self, lines, server, stack):
        self.lines, self.server, self.stack = lines, server, stack
        self.http = stack.enter_context(http_client(server.url))
        self.listeners = {}
        self.names = {}
        self.now = 0.0
        self.agent = next(iter(server.state.agents), None)
        self.agent_restarting = False

    def run(self):
        for line in self.lines:
            self.pass_time(line["t"])
            if "event" in line:
                self.expect(self.listeners[line["stream"]], line["event"])
            elif "closed_by" in line:
                self.close(self.listeners[line["stream"]], line["closed_by"])
            elif "call" in line:
                self.set_deadlines()
                self.call(line)
            elif "note" in line:
                self.act_on(line["note"])
            elif "status" in line:
                self.read_page(line)
        self.listen()
        for listener in self.listeners.values():
            same([], [each.event for each in listener.pending], "events that Mesos never sent")

    def pass_time(self, then):
        if then - self.now > 1.5 * PAUSE_S and not self.agent_restarting:
            self.server.advance(then - PAUSE_S - self.now)
            self.now = then - PAUSE_S
            self.server.allocate()
            self.set_deadlines()
        self.server.advance(then - self.now)
        self.now = then

    def listen(self):
        for listener in self.listeners.values():
            if not listener.ended:
                events, listener.ended = sent_so_far(self.server, listener.id, listener.events)
                listener.pending += map(Arrival, events)

    def set_deadlines(self):
        self.listen()
        for listener in self.listeners.values():
            for arrival in listener.pending:
                arrival.due = arrival.due or self.now + CROSSING_S

    def call(self, line):
        call, listener = self.translate(line["call"]), self.listeners.get(line["stream"])
        headers = {"Content-Type": "application/json"}
        if call["type"] != "SUBSCRIBE":
            headers["Mesos-Stream-Id"] = listener.id
        headers = self.translate(line.get("request_headers", headers))
        request = self.http.build_request(
            "POST", "/api/v1/scheduler", content=json.dumps(call), headers=headers
        )
        response = self.http.send(request, stream=True)
        self.stack.callback(response.close)
        same(line["status"], response.status_code, f"the status of {call['type']}")
        if response.status_code == 200:
            stream_id = response.headers["mesos-stream-id"]
            self.learn(line["headers"]["mesos-stream-id"], stream_id)
            listener = Listener(stream_id, response, self.now, records(response))
            self.listeners[line["stream"]] = listener
        elif "headers" not in line:
            same(self.translate(line.get("body", "")), response.read().decode(), "the body")
        for name, value in self.translate(line.get("headers", {})).items():
            same(value, response.headers.get(name), f"the header {name}")
        if response.status_code == 307:
            self.server.redirect_to(None)
        if response.status_code == 503:
            self.server.be_unavailable(None)
            self.server.apply(master.return_agent, self.agent)

    def expect(self, listener, recorded):
        def first_in_lane():
            self.listen()
            return next((e for e in listener.pending if lane(e.event) == lane(recorded)), None)

        if not first_in_lane():
            self.bring_about(recorded)
        arrival = first_in_lane()
        if arrival is None:
            raise Mismatch(f"at {self.now} s the fake had not sent {recorded}")
        if arrival.due and self.now > arrival.due:
            raise Mismatch(f"the fake sent {arrival.event} before {arrival.due} s, too early")
        listener.pending.remove(arrival)
        for theirs, ours in zip(made_ids(recorded), made_ids(arrival.event), strict=False):
            self.learn(theirs, ours)
        same(
            normal(self.translate(recorded), UNMODELLED_IN_EVENTS),
            normal(arrival.event, UNMODELLED_IN_EVENTS),
            f"the event at {self.now} s",
        )

    def bring_about(self, event):
        """Do what only the world can do. An update of the master's own is never helped along."""
        if event["type"] == "OFFERS":
            self.agent_restarting = False
            self.server.allocate()
        status = event.get("update", {}).get("status", {})
        if status.get("message") == "health check timed out":
            self.server.apply(master.partition_agent, self.agent)
        if status.get("source") != "SOURCE_EXECUTOR":
            return
        ref = self.server.state.find(status["task_id"]["value"])
        match status["state"], status.get("reason"):
            case "TASK_STARTING", _:
                self.server.apply(master.start_task, ref)
            case _, "REASON_TASK_HEALTH_CHECK_STATUS_UPDATED":
                self.server.apply(master.report_health, ref, status["healthy"])
            case _, "REASON_TASK_CHECK_STATUS_UPDATED":
                exit_code = status["check_status"]["command"]["exit_code"]
                self.server.apply(master.report_readiness, ref, exit_code)
            case "TASK_KILLING", _:
                self.server.apply(master.kill_unhealthy, ref)
            case "TASK_FINISHED" | "TASK_FAILED" | "TASK_KILLED", _:
                exited = re.search(r"status (\d+)", status["message"])
                self.server.apply(master.end_task, ref, int(exited[1]) if exited else 0)

    def act_on(self, note):
        server = self.server
        if note.startswith("the agent is shut down"):
            server.apply(master.restart_agent, self.agent)
            self.agent_restarting = True
        elif note == "the agent stops answering":
            server.apply(master.silence_agent, self.agent)
        elif note.startswith("the agent answers again"):
            server.apply(master.return_agent, self.agent)
        elif note.startswith("an operator schedules maintenance"):
            planned = next(
                o["unavailability"] for o in _offers(self.lines) if "unavailability" in o
            )
            start, duration = (planned[key]["nanoseconds"] / 1e9 for key in ("start", "duration"))
            server.apply(master.schedule_maintenance, self.agent, Window(start, start + duration))
        elif note.endswith("to /teardown"):
            (framework_id,) = server.state.frameworks
            self.http.post("/teardown", data={"frameworkId": framework_id}).raise_for_status()
        elif note == "a master that is not the leader":
            nodes = self.lines[0]["data"]
            leader = json.loads(nodes[min(nodes)])["address"]
            server.redirect_to(f"http://{leader['ip']}:{leader['port']}")
        elif note == "the leader is killed":
            server.apply(master.fail_over)
            server.be_unavailable("Master has not finished recovery")

    def close(self, listener, side):
        self.listen()
        same(side == "master", listener.ended, "whether the master had closed the stream")
        if side == "scheduler":
            listener.response.close()
            listener.ended = True
            wait_until(lambda: self.server.state.subscriber(listener.id) is None)
            if self.now - listener.opened < CROSSING_S:
                listener.pending.clear()

    def read_page(self, line):
        if "get" in line:
            response = self.http.get(line["get"])
        else:
            response = self.http.post(line["post"], json=line["request"])
        same(line["status"], response.status_code, "the status of a page")
        recorded = self.translate(line["body"])
        if line.get("get") == "/master/state":
            del recorded["capabilities"]
        same(
            normal(recorded, UNMODELLED_IN_PAGES),
            normal(response.json(), UNMODELLED_IN_PAGES),
            f"the page at {self.now} s",
        )

    def learn(self, theirs, ours):
        if theirs not in self.names and ours in self.names.values():
            raise Mismatch(f"the fake used {ours} twice")
        self.names.setdefault(theirs, ours)

    def translate(self, message):
        text = json.dumps(message)
        if self.names:
            pattern = "|".join(map(re.escape, self.names))
            text = re.sub(pattern, lambda found: self.names[found[0]], text)
        return json.loads(text)


def same(recorded, got, what):
    if recorded != got:
        raise Mismatch(f"{what} differs:\n  Mesos: {recorded}\n  fake:  {got}")


def lane(event):
    """Events in one lane keep their order. Those in different lanes are independent."""
    return event["update"]["status"]["task_id"] if event["type"] == "UPDATE" else event["type"]


def made_ids(event):
    match event:
        case {"subscribed": {"framework_id": {"value": made}}}:
            return [made]
        case {"offers": {"offers": offers}} | {"inverse_offers": {"inverse_offers": offers}}:
            return [offer["id"]["value"] for offer in offers]
        case {"update": {"status": {"uuid": made}}}:
            return [made]
        case {"update_operation_status": {"status": {"uuid": {"value": made}}}}:
            return [made]
    return []


def normal(value, ignored, key=None):
    """Without times and addresses, and with resources in one order, even within a message."""
    if key in PRESENCE_ONLY:
        return "present"
    if key == "master_info":
        return sorted(value)
    if key == "nanoseconds":
        return round(value / 1e6)
    if key == "message":
        halves = re.split(r"^Total resources | required by .* available | does not contain ", value)
        return [sorted(half.split("; ")) for half in halves]
    if isinstance(value, dict):
        return {k: normal(v, ignored, k) for k, v in sorted(value.items()) if k not in ignored}
    if isinstance(value, list):
        return sorted((normal(each, ignored) for each in value), key=json.dumps)
    return value


def _offers(lines):
    for line in lines:
        yield from line.get("event", {}).get("offers", {}).get("offers", [])


def _cluster(lines):
    """The agent is as its first offer shows it. Without one, it had not registered in time."""
    offer = next(_offers(lines), None)
    if offer is None:
        return master.cluster(0)
    attributes = tuple((each["name"], _text(each)) for each in offer.get("attributes", []))
    site = Site(offer["agent_id"]["value"], offer["hostname"], attributes)
    resources = tuple(map(_resource, offer["resources"]))
    return master.cluster([(site, resources)], name=site.agent.removesuffix("-S0"))


def _text(attribute):
    if "ranges" in attribute:
        return "[" + ",".join(f"{begin}-{end}" for begin, end in _spans(attribute)) + "]"
    return str(attribute[attribute["type"].lower()]["value"])


def _resource(wire):
    amount = _spans(wire) if "ranges" in wire else milli(wire["scalar"]["value"])
    role = wire.get("reservations", [wire])[0].get("role", "*")
    source = wire.get("disk", {}).get("source")
    source = source and DiskSource(DiskType(source["type"]), source[source["type"].lower()]["root"])
    return Resource(wire["name"], amount, () if role == "*" else (Reservation(role),), source)


def _spans(wire):
    return tuple((each["begin"], each["end"]) for each in wire["ranges"]["range"])
