"""What one poll of one queue found."""

from stanchion.values.base import Value


class Backlog(Value):
    """An answer from the node that serves the queue. `Backlog(25)` is enough to scale on."""

    lag: int
    """Messages not yet delivered or not yet acknowledged, and never more than are retained."""
    subscribed: bool = True
    """Whether the server lists the workers' subscription. If not, `lag` is all it retains."""
    last_sequence: int = 0
    """The sequence number of the newest message ever published."""
    position: int = 0
    """The highest sequence number delivered to the subscription."""


class Unknown(Value):
    """No answer, or none that can be trusted. It never stands for an empty queue."""

    cause: str


Reading = Backlog | Unknown
