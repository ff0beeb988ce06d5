"""A real NATS Streaming server on loopback, and just enough of its protocol to fill a queue."""

import asyncio
import os
import subprocess
from contextlib import contextmanager
from uuid import uuid4

import nats
import pytest

from tests.support.deployment import page
from tests.support.scheduler import PATIENCE_S, eventually
from tests.support.zookeeper import free_ports

BINARY = os.environ.get("STANCHION_TEST_STAN")
CLIENT, SUBJECT, GROUP, DURABLE = "tester", "jobs", "group", "durable"
FROM_THE_FIRST = 4


@contextmanager
def stan_server(messages_kept):
    if not BINARY:
        pytest.skip("STANCHION_TEST_STAN names no nats-streaming-server")
    port, monitor_port = free_ports(2)
    flags = f"-a 127.0.0.1 -p {port} -m {monitor_port} --max_msgs {messages_kept}".split()
    with subprocess.Popen([BINARY, *flags]) as process:
        try:
            eventually(lambda: "STANDALONE" in page(monitor_port, "/streaming/serverz"), "STAN")
            yield Stan(f"nats://127.0.0.1:{port}", f"http://127.0.0.1:{monitor_port}")
        finally:
            process.kill()


class Stan:
    """Each method connects under one client ID, which closes the members of the one before."""

    def __init__(self, address, url):
        self._address, self.url = address, url

    def publish(self, count):
        async def act(ask, subjects, _):
            for _ in range(count):
                await ask(f"{subjects[1].decode()}.{SUBJECT}", {2: uuid4().hex, 3: SUBJECT})

        self._connected(act)

    def consume(self, count):
        """A member acknowledges this many messages, and goes offline."""

        async def act(ask, subjects, client):
            inbox, acks = await _join(ask, subjects, client, in_flight=count)
            for _ in range(count):
                sequence = _decode((await inbox.next_msg(PATIENCE_S)).data)[1]
                await client.publish(acks, _encode({1: SUBJECT, 2: sequence}))
            await ask(subjects[4].decode(), {})

        self._connected(act)

    def hold(self, members, each):
        """These members stay online, and each takes this many messages and acknowledges none."""

        async def act(ask, subjects, client):
            for _ in range(members):
                await _join(ask, subjects, client, in_flight=each)

        self._connected(act)

    def _connected(self, act):
        async def run():
            async with await nats.connect(self._address, allow_reconnect=False) as client:

                async def ask(subject, fields):
                    request = _encode({1: CLIENT} | fields)
                    return _decode((await client.request(subject, request, PATIENCE_S)).data)

                subjects = await ask("_STAN.discover.test-cluster", {2: client.new_inbox()})
                await act(ask, subjects, client)

        asyncio.run(run())


async def _join(ask, subjects, client, in_flight):
    inbox = await client.subscribe(client.new_inbox())
    fields = {2: SUBJECT, 3: GROUP, 4: inbox.subject, 5: in_flight, 6: 600, 7: DURABLE}
    answer = await ask(subjects[2].decode(), fields | {10: FROM_THE_FIRST})
    return inbox, answer[2].decode()


def _encode(fields):
    """A protobuf message of integers and strings, by field number."""
    return b"".join(
        _varint(number << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | 2) + _varint(len(value)) + value.encode()
        for number, value in fields.items()
    )


def _varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _decode(data):
    rest, fields = iter(data), {}

    def varint():
        byte = next(rest, 0)
        return byte if byte < 128 else byte & 127 | varint() << 7

    while key := varint():
        value = varint()
        fields[key >> 3] = bytes(next(rest) for _ in range(value)) if key & 7 else value
    return fields
