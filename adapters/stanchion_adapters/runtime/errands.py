"""Surveys and polls, run off the loop and always answered."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Hashable, Sequence
from threading import Lock, Thread

from returns.pipeline import is_successful

from stanchion.ports import Mesos, Queue
from stanchion.scaling.readings import Reading, Unknown
from stanchion.scheduler.effects import Look, Poll
from stanchion.scheduler.events import Polled, Surveyed
from stanchion.values.autoscaling import QueueAddress
from stanchion.values.survey import Survey

LANE_WIDTH = 16
"""How many requests one monitor is asked at a time."""

log = logging.getLogger(__name__)


class Errands:
    """Each monitor has a lane of its own, so that a slow one holds up only those who read it.

    The threads are daemons, unlike an executor's: a request that hangs must not delay an exit.
    """

    def __init__(
        self, mesos: Mesos, queue: Queue, answer: Callable[[Surveyed | Polled], None]
    ) -> None:
        self._mesos = mesos
        self._queue = queue
        self._answer = answer
        self._lock = Lock()
        self._lanes: dict[Hashable, deque[Look | Poll]] = {}
        self._workers = Counter[Hashable]()
        self._closed = False

    def dispatch(self, requests: Sequence[Look | Poll]) -> None:
        if requests:
            Thread(target=self._share_out, args=(requests,), name="errands", daemon=True).start()

    def close(self) -> None:
        self._closed = True

    def _share_out(self, requests: Sequence[Look | Poll]) -> None:
        for request in requests:
            lane = _lane_of(request)
            with self._lock:
                self._lanes.setdefault(lane, deque()).append(request)
                if self._workers[lane] == LANE_WIDTH:
                    continue
                self._workers[lane] += 1
            Thread(target=self._work, args=(lane,), name="errand", daemon=True).start()

    def _work(self, lane: Hashable) -> None:
        while request := self._next(lane):
            if isinstance(request, Look):
                self._answer(Surveyed(survey(self._mesos), request.orders))
            else:
                readings = tuple(self._read(trigger.queue) for trigger in request.triggers)
                self._answer(Polled(request.service, request.triggers, readings))

    def _next(self, lane: Hashable) -> Look | Poll | None:
        with self._lock:
            if self._lanes[lane] and not self._closed:
                return self._lanes[lane].popleft()
            self._workers[lane] -= 1
            if not self._workers[lane]:
                del self._workers[lane], self._lanes[lane]
            return None

    def _read(self, address: QueueAddress) -> Reading:
        try:
            return self._queue.read(address)
        except Exception as error:
            return Unknown(_blame("queue", error))


def survey(mesos: Mesos) -> Survey | str:
    """The survey, or why there is none."""
    try:
        result = mesos.survey()
    except Exception as error:
        return _blame("Mesos", error)
    return result.unwrap() if is_successful(result) else result.failure()


def _blame(port: str, error: Exception) -> str:
    """An adapter has broken its contract. The core must still get its answer."""
    cause = f"the {port} adapter raised {type(error).__name__}"
    log.exception(cause)
    return cause


def _lane_of(request: Look | Poll) -> Hashable:
    if isinstance(request, Look):
        return Look
    return frozenset(trigger.queue.monitors for trigger in request.triggers)
