"""Winning an election in a test, in this process or in one that can be signalled."""

import subprocess
import sys
import time
from contextlib import contextmanager

from stanchion.ports import StoreError

PATIENCE_S = 60

LEADER = """
import sys
from stanchion.ports import StoreError
from stanchion_adapters.stores.urls import open_store

term = open_store(sys.argv[1]).campaign("child:1", 60)
term.commit([("framework-id", b"from the child")])
print("leading", flush=True)
for line in sys.stdin:
    try:
        exec(line)
        print("done", flush=True)
    except StoreError as error:
        print("StoreError:", error, flush=True)
"""


def win(store, address="a:1"):
    """Campaign as the scheduler does, trying again while the store is out of reach."""
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            term = store.campaign(address, PATIENCE_S)
        except StoreError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
        else:
            assert term, f"{address} never won"
            return term


class Leader(subprocess.Popen):
    """A process that leads a store, and runs one-line statements on its `term`."""

    def tell(self, statement):
        print(statement, file=self.stdin, flush=True)

    def answer(self):
        return self.stdout.readline().strip()


@contextmanager
def leader_process(url):
    command = [sys.executable, "-c", LEADER, url]
    with Leader(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as leader:
        try:
            assert leader.answer() == "leading"
            yield leader
        finally:
            leader.kill()
