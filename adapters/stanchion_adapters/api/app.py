"""The endpoints as an ASGI application: the token, the limits, and JSON in and out."""

from functools import partial
from hmac import compare_digest
from http import HTTPStatus
from typing import Any

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from stanchion.scheduler.effects import Cause
from stanchion_adapters.api.messages import Problem, ProblemError, Trouble
from stanchion_adapters.api.metrics import registry_of
from stanchion_adapters.api.openapi import describe
from stanchion_adapters.api.operations import ENDPOINTS, Endpoint, Loader, Operations
from stanchion_adapters.api.server import json_response
from stanchion_adapters.runtime.scheduler import Scheduler

STATUSES: dict[str, HTTPStatus] = {
    Trouble.STANDBY: HTTPStatus.TEMPORARY_REDIRECT,
    Cause.INVALID: HTTPStatus.BAD_REQUEST,
    Trouble.UNAUTHORIZED: HTTPStatus.UNAUTHORIZED,
    Cause.NOT_FOUND: HTTPStatus.NOT_FOUND,
    Cause.CONFLICT: HTTPStatus.CONFLICT,
    Cause.STOPPED: HTTPStatus.GONE,
    Cause.UNINSTALLED: HTTPStatus.GONE,
    Trouble.TOO_LARGE: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    Cause.NOT_READY: HTTPStatus.SERVICE_UNAVAILABLE,
    Cause.NEEDS_RECOVERY: HTTPStatus.SERVICE_UNAVAILABLE,
}


def create_app(scheduler: Scheduler, token: str, load: Loader) -> Starlette:
    operations, registry = Operations(scheduler, load), registry_of(scheduler)

    def metrics(request: Request) -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    def openapi(request: Request) -> Response:
        return json_response(describe(ENDPOINTS))

    routes = [
        Route(e.path, partial(_serve, e, operations, token), methods=["POST" if e.body else "GET"])
        for e in ENDPOINTS
    ]
    return Starlette(
        routes=[*routes, Route("/metrics", metrics), Route("/openapi.json", openapi)],
        exception_handlers=dict.fromkeys((404, 405), _no_such_endpoint),
    )


def _no_such_endpoint(request: Request, error: Any) -> Response:
    problem = Problem(Cause.NOT_FOUND, "no endpoint has that path and method; see /openapi.json")
    return json_response(problem, error.status_code)


async def _serve(
    endpoint: Endpoint, operations: Operations, token: str, request: Request
) -> Response:
    try:
        body = b""
        if endpoint.body:
            _authorise(request, token)
            body = await _read(request, endpoint.body_bytes_max)
        query = dict(request.query_params)
        return await run_in_threadpool(_answer, endpoint, operations, query, body)
    except ProblemError as error:
        problem = error.problem
        response = json_response(problem, STATUSES[problem.cause])
        if problem.leader:
            url = request.url
            response.headers["Location"] = f"{problem.leader}{url.path}?{url.query}".rstrip("?")
        if problem.cause == Trouble.UNAUTHORIZED:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response


def _authorise(request: Request, token: str) -> None:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not compare_digest(given.encode(), token.encode()):
        raise ProblemError(Trouble.UNAUTHORIZED, "a change needs the scheduler's token")


async def _read(request: Request, bytes_max: int) -> bytes:
    body = bytearray()
    try:
        async for piece in request.stream():
            body += piece
            if len(body) > bytes_max:
                message = f"the request is over the limit of {bytes_max >> 20} MiB"
                raise ProblemError(Trouble.TOO_LARGE, message)
    except ClientDisconnect:
        raise ProblemError(Cause.INVALID, "the request was cut short") from None
    return bytes(body)


def _answer(
    endpoint: Endpoint, operations: Operations, query: dict[str, str], body: bytes
) -> Response:
    try:
        given = [msgspec.convert(query, endpoint.query, strict=False)]
        if endpoint.body:
            given.append(msgspec.json.decode(body or b"{}", type=endpoint.body))
    except (ValueError, msgspec.DecodeError) as error:
        raise ProblemError(Cause.INVALID, f"cannot read the request: {error}") from None
    return json_response(endpoint.run(operations, *given))
