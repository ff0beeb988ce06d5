"""One subscription, whichever driver carries its events."""

import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue

import msgspec
from returns.result import Failure, Result, Success

from stanchion.values.calls import Call, Subscribe
from stanchion.values.reports import Disconnected, Rejected, Report, Subscribed
from stanchion_adapters.mesos.access import CONNECT_TIMEOUT_S, Access
from stanchion_adapters.mesos.calls import encode_call, encode_subscribe
from stanchion_adapters.mesos.errors import CodecError, MesosError
from stanchion_adapters.mesos.events import EventDecoder
from stanchion_adapters.mesos.line import Line
from stanchion_adapters.mesos.masters import Master, Masters
from stanchion_adapters.mesos.sender import Sender

HEARTBEATS_MISSED_MAX = 5
STREAM_ID_LENGTH_MAX = 128

Driver = Callable[[Master, "Stream"], None]
"""Posts the stream's request to one master, and feeds the stream until the master ends it."""


class Stream:
    """What a driver is given. Nothing here blocks it or runs the scheduler's code."""

    def __init__(self, request: Subscribe, access: Access) -> None:
        self.request = encode_subscribe(request)
        self.access = access
        self.line = Line()
        self.sender: Sender | None = None
        self.events: SimpleQueue[object] = SimpleQueue()
        """Each as JSON or a dict, and a `Disconnected` after the last."""

    def opened(self, master: Master, stream_id: str | None) -> None:
        if not stream_id or len(stream_id) > STREAM_ID_LENGTH_MAX or not stream_id.isprintable():
            raise MesosError("the answer has no valid Mesos-Stream-Id: is this a Mesos master?")
        self.sender = Sender(master, stream_id, self.access, self.line)


class HttpSubscription:
    """One thread runs the driver. Another decodes, delivers and notices silence."""

    def __init__(
        self, stream: Stream, masters: Masters, driver: Driver, deliver: Callable[[Report], None]
    ) -> None:
        self._stream = stream
        self._deliver = deliver
        self._framework_id: str | None = None
        self._closed = self._ended = False
        self._listener = threading.Thread(
            target=self._listen, args=(masters, driver), name="mesos-stream", daemon=True
        )
        self._listener.start()
        threading.Thread(target=self._report, name="mesos-reports", daemon=True).start()

    def send(self, call: Call) -> Result[None, str]:
        sender = self._stream.sender
        if self._framework_id is None or sender is None or self._closed or self._ended:
            return Failure("not subscribed")
        try:
            sender.post(msgspec.json.encode(encode_call(call, self._framework_id)))
        except MesosError as error:
            return Failure(str(error))
        return Success(None)

    def close(self) -> None:
        self._closed = True
        self._stream.line.cut()
        self._stream.events.put(Disconnected("closed"))

    def _listen(self, masters: Masters, driver: Driver) -> None:
        def attempt(master: Master) -> None:
            try:
                if not self._stream.line.is_cut:
                    driver(master, self._stream)
                    raise MesosError("the master ended the subscription")
            except MesosError:
                if not self._closed:  # Our own hanging up is not held against the master.
                    raise

        cause = "the driver failed"
        try:
            masters.ask(attempt)
        except MesosError as error:
            cause = str(error)
        finally:
            self._stream.events.put(Disconnected(cause))

    def _report(self) -> None:
        try:
            last = self._deliver_until_last()
        finally:
            self._ended = True
            if self._stream.sender:
                self._stream.sender.close()
            self._stream.line.cut()
        # So that the next subscription already knows which master has failed.
        self._listener.join(CONNECT_TIMEOUT_S)
        if not self._closed:
            self._deliver(last)

    def _deliver_until_last(self) -> Rejected | Disconnected:
        decoder = EventDecoder()
        while True:
            patience_s = decoder.heartbeat_s * HEARTBEATS_MISSED_MAX
            try:
                event = self._stream.events.get(timeout=patience_s)
                report = event if isinstance(event, Disconnected) else decoder.decode(event)
            except Empty:
                return Disconnected(f"the master was silent for {patience_s:g} s", patience_s)
            except CodecError as error:
                return Disconnected(str(error))
            if isinstance(report, Rejected | Disconnected):
                return report
            if isinstance(report, Subscribed):
                self._framework_id = report.framework_id
            if report and not self._closed:
                self._deliver(report)
