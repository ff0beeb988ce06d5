"""Running searches and simulations on every core, and watching them."""

import gc
import signal
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ProcessPoolExecutor, wait
from ctypes import c_bool, c_int64
from multiprocessing import RawValue, Value
from multiprocessing.sharedctypes import Synchronized
from typing import TypeVar

T = TypeVar("T")

WATCH_EVERY_S = 0.25

_done: "Synchronized[int]"
_stopping: c_bool


def in_parallel(
    jobs: Iterable[Callable[[], T]], processes: int, watch: Callable[[int], None]
) -> Generator[T, None, None]:
    """The results, in order. `watch` is told the sum of what the jobs have passed to `advance`.

    Closing the iterator stops the jobs at their next `advance`.
    """
    done, stopping = Value(c_int64, 0), RawValue(c_bool, False)
    pool = ProcessPoolExecutor(processes, initializer=_enlist, initargs=(done, stopping))
    try:
        for future in [pool.submit(job) for job in jobs]:
            while not wait([future], WATCH_EVERY_S).done:
                watch(done.value)
            watch(done.value)
            yield future.result()
    finally:
        stopping.value = True
        pool.shutdown(cancel_futures=True)


def advance(amount: int) -> None:
    """Called by a job, to say that it has done so much more."""
    if _stopping.value:
        raise InterruptedError
    with _done.get_lock():
        _done.value += amount


def _enlist(done: "Synchronized[int]", stopping: c_bool) -> None:
    global _done, _stopping
    _done, _stopping = done, stopping
    gc.disable()  # A search makes millions of objects and no cycles, and would pay 15% for it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
