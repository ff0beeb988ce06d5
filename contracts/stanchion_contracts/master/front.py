"""The master's HTTP endpoints, as an ASGI application."""

import asyncio
import re
from base64 import b64encode
from collections import deque
from hmac import compare_digest
from urllib.parse import parse_qs, urlsplit
from uuid import uuid4

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from stanchion.values.reports import Rejected
from stanchion_contracts.master import frameworks
from stanchion_contracts.master.driver import Driver, Stream
from stanchion_contracts.master.wire import operator, schema
from stanchion_contracts.master.wire.calls import (
    BadRequest,
    parse,
    read_call,
    read_subscribe,
    validate,
)
from stanchion_contracts.master.wire.events import VERSION, write_master
from stanchion_contracts.master.wire.resources import Invalid, Json

BODY_BYTES_MAX = 64 * 2**20
_JSON = "application/json"
_SCHEDULER = "/api/v1/scheduler"
_LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?", re.IGNORECASE)


class Received(msgspec.Struct):
    """A scheduler call as it arrived, with the status of its answer once there is one."""

    type: str | None
    body: Json
    stream_id: str | None
    status: int | None = None


class Fault(msgspec.Struct):
    status: int | None
    """None never answers."""
    applied: bool = False


class Front:
    def __init__(self, driver: Driver, credentials: tuple[str, str] | None, log_max: int) -> None:
        self.driver = driver
        self.log: deque[Received] = deque(maxlen=log_max)
        self.faults: dict[str | None, deque[Fault]] = {}
        self.leader: str | None = None
        self.unavailable: str | None = None
        self._principal = credentials[0] if credentials else None
        self._authorization = credentials and b"Basic " + b64encode(":".join(credentials).encode())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            answer = await self._route(Request(scope, receive))
        except BadRequest as error:
            answer = PlainTextResponse(str(error), 400)
        except ClientDisconnect:
            return
        await answer(scope, receive, send)

    async def _route(self, request: Request) -> ASGIApp:
        path = request.scope["path"].removeprefix("/master")
        # A web page could otherwise run commands here, through a name that it points at loopback.
        if not _LOOPBACK_HOST.fullmatch(request.headers.get("host", "localhost")):
            return PlainTextResponse("This master answers only to a loopback address", 403)
        if path == "/version":
            return _json({"version": VERSION})
        if path == "/health":
            return Response()
        if path != "/redirect" and not self._authorized(request):
            realm = "mesos-master-scheduler" if path == _SCHEDULER else "mesos-master-readwrite"
            return Response(status_code=401, headers={"WWW-Authenticate": f'Basic realm="{realm}"'})
        if self.unavailable:
            return PlainTextResponse(self.unavailable, 503)
        if self.leader or path == "/redirect":
            host = urlsplit(self.leader).netloc if self.leader else f"127.0.0.1:{self.driver.port}"
            location = f"//{host}" if path == "/redirect" else f"//{host}/master{path}"
            return Response(status_code=307, headers={"Location": location})
        if path in operator.PAGES:
            return _json(operator.PAGES[path](self.driver.state))
        if path not in (_SCHEDULER, "/api/v1", "/teardown"):
            return Response(status_code=404)
        if request.method != "POST":
            text = f"Expecting one of {{ 'POST' }}, but received '{request.method}'"
            return PlainTextResponse(text, 405, {"Allow": "POST"})
        body = await _read_body(request)
        if path == "/teardown":
            return self._teardown(body)
        content_type = request.headers.get("content-type")
        if content_type is None:
            raise BadRequest("Expecting 'Content-Type' to be present")
        if content_type == "application/x-protobuf":
            return PlainTextResponse("The fake master speaks only JSON", 501)
        if content_type != _JSON:
            text = f"Expecting 'Content-Type' of {_JSON} or application/x-protobuf"
            return PlainTextResponse(text, 415)
        if path == _SCHEDULER:
            return self._scheduler(request, parse(body))
        return self._operator(parse(body))

    def _authorized(self, request: Request) -> bool:
        given = request.headers.get("authorization", "").encode()
        return not self._authorization or compare_digest(given, self._authorization)

    def _scheduler(self, request: Request, body: Json) -> ASGIApp:
        received = Received(_type(body), body, request.headers.get("mesos-stream-id"))
        self.log.append(received)
        fault = self._next_fault(received.type)
        answer: ASGIApp = Response()
        try:
            if fault is None or (fault.applied and received.type != "SUBSCRIBE"):
                answer = self._call(request, validate(body, self._principal), received.stream_id)
        except BadRequest as error:
            answer = PlainTextResponse(str(error), 400)
        if fault:
            received.status = fault.status
            return self._faulty(fault)
        received.status = answer.status_code if isinstance(answer, Response) else 200
        return answer

    def _call(self, request: Request, call: schema.Call, stream_id: str | None) -> ASGIApp:
        if call.type == "SUBSCRIBE" and call.subscribe:
            return self._subscribe(request, call.subscribe, stream_id)
        state = self.driver.state
        framework = state.frameworks.get(call.framework_id.value if call.framework_id else "")
        if framework is None:
            raise BadRequest("Framework cannot be found")
        if framework.stream is None:
            return PlainTextResponse("Framework is not subscribed", 403)
        if stream_id is None:
            raise BadRequest("All non-subscribe calls should include the 'Mesos-Stream-Id' header")
        if stream_id != framework.stream:
            raise BadRequest(
                f"The stream ID '{stream_id}' included in this request didn't match the stream ID"
                f" currently associated with framework ID {framework.id}"
            )
        if call.type in ("UNKNOWN", "UPDATE_FRAMEWORK"):
            return Response(status_code=501)
        if (understood := read_call(call, state)) is not None:
            self.driver.apply(frameworks.call, stream_id, understood)
        if call.type == "REVIVE":
            self.driver.allocate()
        return Response(status_code=202)

    def _subscribe(
        self, request: Request, call: schema.Subscribe, stream_id: str | None
    ) -> ASGIApp:
        if not re.search(
            r"application/json|application/\*|\*/\*", request.headers.get("accept", _JSON)
        ):
            return PlainTextResponse(f"Expecting 'Accept' to allow '{_JSON}'", 406)
        if stream_id is not None:
            raise BadRequest("Subscribe calls should not include the 'Mesos-Stream-Id' header")
        name = str(uuid4())
        stream = self.driver.streams[name] = Stream()
        try:
            self.driver.apply(frameworks.subscribe, name, read_subscribe(call, self._principal))
        except Invalid as error:
            self.driver.deliver(name, Rejected(str(error)))
        self.driver.allocate()
        return self._streamed(name, stream, status=200)

    def _faulty(self, fault: Fault) -> ASGIApp:
        if fault.status is not None:
            return Response(status_code=fault.status)
        name = str(uuid4())
        stream = self.driver.streams[name] = Stream()
        return self._streamed(name, stream, status=None)

    def _streamed(self, name: str, stream: Stream, status: int | None) -> ASGIApp:
        """An answer that lasts until either side ends it. Without a status, it never begins."""

        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            async def hang_up() -> None:
                await receive()
                stream.end()
                self.driver.apply(frameworks.disconnect, name)

            listener = asyncio.create_task(hang_up())
            try:
                if status is None:
                    await stream.read()
                headers = [(b"Content-Type", _JSON.encode()), (b"Mesos-Stream-Id", name.encode())]
                await send(
                    {"type": "http.response.start", "status": status or 503, "headers": headers}
                )
                more = True
                while more:
                    body = await stream.read() if status else b""
                    more = not stream.ended
                    await send({"type": "http.response.body", "body": body, "more_body": more})
            finally:
                listener.cancel()
                del self.driver.streams[name]
                self.driver.apply(frameworks.disconnect, name)

        return respond

    def _operator(self, body: Json) -> ASGIApp:
        kind, state = _type(body), self.driver.state
        if kind is None:
            raise BadRequest("Failed to validate master::Call: Expecting 'type' to be present")
        if fault := self._next_fault(kind):
            return self._faulty(fault)
        if kind == "GET_MASTER":
            answer = {"master_info": write_master(state, self.driver.port)}
        elif kind in operator.CALLS:
            answer = operator.CALLS[kind](state)
        else:
            return PlainTextResponse("The fake master does not have this call", 501)
        return _json({"type": kind, kind.lower(): answer})

    def _teardown(self, body: bytes) -> Response:
        given = parse_qs(body.decode(errors="replace")).get("frameworkId")
        if not given:
            raise BadRequest("Missing 'frameworkId' query parameter in the request body")
        if given[0] not in self.driver.state.frameworks:
            raise BadRequest("No framework found with specified ID")
        self.driver.apply(frameworks.tear_down, given[0])
        return Response()

    def _next_fault(self, kind: str | None) -> Fault | None:
        waiting = self.faults.get(kind)
        return waiting.popleft() if waiting else None


async def _read_body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > BODY_BYTES_MAX:
            raise BadRequest(f"The body is larger than {BODY_BYTES_MAX} bytes")
    return bytes(body)


def _type(body: Json) -> str | None:
    kind = body.get("type")
    return kind if isinstance(kind, str) else None


def _json(body: Json) -> Response:
    return Response(msgspec.json.encode(body), media_type=_JSON)
