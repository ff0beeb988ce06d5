"""The time that the core is told."""

import time
from collections.abc import Callable
from threading import Lock

Clock = Callable[[], float]


class SteadyClock:
    """Seconds since the epoch. If the system's clock is set back, this one runs on as it was."""

    def __init__(self, wall: Clock = time.time, monotonic: Clock = time.monotonic) -> None:
        self._wall = wall
        self._monotonic = monotonic
        self._offset = wall() - monotonic()
        self._lock = Lock()

    def __call__(self) -> float:
        with self._lock:
            wall, elapsed = self._wall(), self._monotonic()
            self._offset = max(self._offset, wall - elapsed)
            return elapsed + self._offset
