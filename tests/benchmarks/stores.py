"""Time the stores: loading, committing, confirming and handing over."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from stanchion_adapters.stores.urls import open_store
from tests.support.zookeeper import ZooKeeper

RECORD = bytes(400)


def report(label, action, runs=3):
    """Best of several. CPU time is this process's alone, and leaves out the server's."""
    timings = []
    for _ in range(runs):
        wall, cpu = time.perf_counter(), time.process_time()
        action()
        timings.append((time.perf_counter() - wall, time.process_time() - cpu))
    wall, cpu = min(timings)
    print(f"  {label:<28}{wall * 1000:>10.2f} ms wall{cpu * 1000:>10.2f} ms CPU")


def measure(url):
    with closing(open_store(url)) as store, closing(open_store(url)) as standby:
        term = store.campaign("a:1", 10)
        for count in (10_000, 100_000):
            changes = [(f"instances/web/{n}", RECORD) for n in range(count)]
            report(f"commit {count:,} records", partial(term.commit, changes), runs=1)
            report(f"read {count:,} records", term.read)
        report("commit one more", partial(term.commit, [("instances/web/0", RECORD)]), runs=100)
        report("confirm", term.confirm, runs=100)
        with ThreadPoolExecutor(1) as threads:
            waiting = threads.submit(standby.campaign, "b:2", 10)
            time.sleep(0.5)
            report("hand over", lambda: (store.close(), waiting.result().confirm()), runs=1)


def main():
    with tempfile.TemporaryDirectory() as folder:
        print("SQLite")
        measure(f"sqlite:///{folder}/state.db")
        with ZooKeeper(folder) as server:
            print("ZooKeeper: one server on loopback, without fsync")
            measure(server.url())


if __name__ == "__main__":
    main()
