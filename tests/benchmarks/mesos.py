"""CPU time of the Mesos codec and drivers: python -m tests.benchmarks.mesos"""

import copy
import json
import multiprocessing
import time
from contextlib import closing
from importlib.util import find_spec
from queue import SimpleQueue

from stanchion.values.calls import Acknowledge, Framework, Subscribe
from stanchion_adapters.mesos.codec import EventDecoder, decode_offers
from stanchion_adapters.mesos.connect import DRIVERS, open_mesos
from stanchion_adapters.mesos.recordio import RecordReader
from tests.mesos.recordings import events
from tests.mesos.stub import Stub, record, subscribed

OFFERS, STATUSES, CALLS = 5_000, 20_000, 5_000


def offers_event():
    """No two agents have the same amounts free, which is the worst for the codec's cache."""
    offers = [copy.deepcopy(events("OFFERS")[0]["offers"]["offers"][0]) for _ in range(OFFERS)]
    for number, offer in enumerate(offers):
        offer["id"]["value"] += str(number)
        offer["agent_id"]["value"] += str(number)
        for resource in offer["resources"]:
            if "scalar" in resource:
                resource["scalar"]["value"] += number
    return {"type": "OFFERS", "offers": {"offers": offers}}


def serve(pipe):
    stub = Stub()
    chunks = [subscribed(), record(offers_event()), *[record(events("UPDATE")[1])] * STATUSES]
    stub.on_subscribe = lambda exchange: exchange.stream(*chunks).hold()
    pipe.send(stub.url)
    pipe.recv()


def show(what, work, repeats=3):
    def once():
        start = time.process_time()
        work()
        return time.process_time() - start

    print(f"{what:<58}{min(once() for _ in range(repeats)) * 1000:8.0f} ms")


def measure_driver(driver, url):
    opened = []

    def receive():
        reports = SimpleQueue()
        opened.append(mesos.subscribe(Subscribe(Framework("bench", "db")), reports.put))
        for _ in range(2 + STATUSES):
            reports.get(timeout=60)

    def acknowledge():
        for _ in range(CALLS):
            opened[-1].send(Acknowledge("task", "agent", "QACpU3uhTzGtqj0hKXTpww==")).unwrap()

    with closing(open_mesos(url, driver)) as mesos:
        show(f"{driver}: receive {OFFERS:,} offers and {STATUSES:,} statuses", receive)
        show(f"{driver}: send {CALLS:,} acknowledgements", acknowledge)


def main():
    offers = json.dumps(offers_event()).encode()
    statuses = record(events("UPDATE")[1]) * STATUSES
    show(f"decode {OFFERS:,} offers", lambda: decode_offers(offers))
    show(
        f"decode {STATUSES:,} statuses",
        lambda: list(map(EventDecoder().decode, RecordReader().feed(statuses))),
    )
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(theirs,), daemon=True)
    server.start()
    url = ours.recv()
    for driver in filter(find_spec, DRIVERS):
        measure_driver(driver, url)
    ours.send("done")
    server.join()


if __name__ == "__main__":
    main()
