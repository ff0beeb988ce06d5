"""A queue worker: `worker.py URL FOLDER`. It leaves a file for each message that it has done."""

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path

import nats


async def work(url, folder):
    client = await nats.connect(url)
    subscription = await client.jetstream().pull_subscribe_bind("workers", "JOBS")
    (folder / "workers" / str(os.getpid())).touch()
    # Waiting for two others shows that several run at once, however slow the machine.
    while len(os.listdir(folder / "workers")) < 3:
        await asyncio.sleep(0.05)
    while True:
        with suppress(TimeoutError):
            for message in await subscription.fetch(1, timeout=1):
                await asyncio.sleep(0.02)
                (folder / "done" / message.data.decode()).write_text(str(os.getpid()))
                await message.ack()


if __name__ == "__main__":
    asyncio.run(work(sys.argv[1], Path(sys.argv[2])))
