"""Health and readiness checks, run as the command executor runs them."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable

import httpx

from stanchion.values.process import Check, Probe
from stanchion_contracts.master import Ref, kill_unhealthy, report_health, report_readiness
from stanchion_contracts.master.driver import Driver
from stanchion_contracts.master.tasks import NO_RESULT
from stanchion_contracts.master.wire.events import LOOPBACK

RunCommand = Callable[[str], Awaitable[int]]

_INTERVAL_S_MIN = 0.01


async def watch_health(driver: Driver, ref: Ref, check: Check, run: RunCommand) -> None:
    grace_ends = time.monotonic() + check.grace_s
    failures = 0
    async for result in _results(check, run):
        if 200 <= result < 400 if check.probe in (Probe.HTTP, Probe.HTTPS) else result == 0:
            grace_ends, failures = 0.0, 0
            driver.apply(report_health, ref, True)
        elif time.monotonic() >= grace_ends:
            failures += 1
            driver.apply(report_health, ref, False)
            if failures >= check.max_failures:
                driver.apply(kill_unhealthy, ref)
                return


async def watch_readiness(driver: Driver, ref: Ref, check: Check, run: RunCommand) -> None:
    async for result in _results(check, run):
        driver.apply(report_readiness, ref, result)


async def _results(check: Check, run: RunCommand) -> AsyncIterator[int]:
    """One result after another, each as in `Status.check`."""
    await asyncio.sleep(check.delay_s)
    while True:
        try:
            async with asyncio.timeout(check.timeout_s or None):
                result = await _probe(check, run)
        except (OSError, OverflowError, ValueError, httpx.HTTPError, httpx.InvalidURL):
            result = NO_RESULT
        yield result
        await asyncio.sleep(max(check.interval_s, _INTERVAL_S_MIN))


async def _probe(check: Check, run: RunCommand) -> int:
    if check.probe is Probe.COMMAND:
        return await run(check.command or "")
    if check.probe is Probe.TCP:
        try:
            _, connection = await asyncio.open_connection(LOOPBACK, check.port)
        except ConnectionError:
            return 1
        connection.close()
        return 0
    url = f"{check.probe.value}://{LOOPBACK}:{check.port}{check.path}"
    # Like Mesos, this accepts any certificate: it asks only whether the task answers.
    async with (
        httpx.AsyncClient(trust_env=False, verify=False, timeout=None) as client,
        client.stream("GET", url) as response,
    ):
        return response.status_code
