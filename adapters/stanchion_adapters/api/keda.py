"""A gauge as an ASGI application, for KEDA's `metrics-api` trigger."""

import logging
from http import HTTPStatus

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from stanchion_adapters.api.lag import Gauge, lag_of
from stanchion_adapters.api.server import json_response

log = logging.getLogger(__name__)


def create_lag_app(gauge: Gauge) -> Starlette:
    warning: str | None = None

    def lag(request: Request) -> Response:
        nonlocal warning
        verdict = gauge.read()
        if verdict.warning and verdict.warning != warning:
            log.warning(verdict.warning, extra={"topic": "queue"})
        warning = verdict.warning
        # KEDA holds its count on any status but 200, which is what "unknown" calls for.
        status = HTTPStatus.SERVICE_UNAVAILABLE if verdict.lag is None else HTTPStatus.OK
        return json_response(lag_of(verdict), status)

    def health(request: Request) -> Response:
        return json_response({})

    return Starlette(routes=[Route("/", lag), Route("/lag", lag), Route("/healthz", health)])
