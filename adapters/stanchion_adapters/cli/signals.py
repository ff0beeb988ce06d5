"""Stopping a long-running command."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from queue import SimpleQueue


@contextmanager
def catching_signals() -> Iterator[SimpleQueue[int | None]]:
    """Signals arrive on the queue and interrupt nothing, so that clean-up always runs to its end.

    Unlike an `Event`, a `SimpleQueue` is safe to use from a signal's handler.
    """
    caught = SimpleQueue[int | None]()
    signals = [signal.SIGTERM, signal.SIGINT]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under `nohup`.
        signals.append(signal.SIGHUP)
    before = {each: signal.signal(each, lambda number, _: caught.put(number)) for each in signals}
    try:
        yield caught
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
