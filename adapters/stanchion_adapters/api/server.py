"""Serving an application from a thread, which leaves signals to the main one."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

import msgspec
import uvicorn
from starlette.responses import Response
from starlette.types import ASGIApp

SHUTDOWN_S = 1


def json_response(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


@contextmanager
def serving(app: ASGIApp, listener: socket.socket) -> Iterator[None]:
    """The socket is listening already, so no client is refused while the server starts."""
    config = uvicorn.Config(
        app,
        loop="asyncio",
        http="h11",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=SHUTDOWN_S,
    )
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=([listener],), name="http", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(2 * SHUTDOWN_S)
