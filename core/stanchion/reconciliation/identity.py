"""Who the framework is, and what to do when Mesos refuses it."""

import re
from enum import StrEnum

from returns.result import Failure, Result, Success

from stanchion.values.base import Value
from stanchion.values.calls import Framework
from stanchion.values.names import escape, is_role

NAME_BYTES_MAX = 64

_PLAIN_ID = re.compile(rb"(?!\.\.?\Z)[!-.0-\[\]-~]{1,255}")
_MASTER_MADE_ID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}-[0-9]{4,}")


class DamagedFrameworkId(Value):
    cause: str
    found_inside: str | None

    def __str__(self) -> str:
        inside = f"; the ID inside it is {self.found_inside}" if self.found_inside else ""
        return f"{self.cause}, not a framework ID in plain text{inside}"


def read_framework_id(stored: bytes) -> Result[str, DamagedFrameworkId]:
    """Mesos would take nearly anything for an ID, and leave the real framework to time out."""
    if _PLAIN_ID.fullmatch(stored):
        return Success(stored.decode())
    if b"\xac\xed\x00\x05" in stored or b"com.google.protobuf" in stored:
        cause = "it holds a Java-serialised object"
    elif stored.startswith(b"\x0a"):
        cause = "it holds a protobuf message"
    else:
        cause = f"it holds {stored[:60]!r}"
    inside = _MASTER_MADE_ID.search(stored)
    return Failure(DamagedFrameworkId(cause, inside and inside[0].decode()))


def framework_problems(framework: Framework) -> tuple[str, ...]:
    checks = {
        f"name: must be 1 to {NAME_BYTES_MAX} bytes once percent-encoded": (
            0 < len(escape(framework.name)) <= NAME_BYTES_MAX
        ),
        f"role: Mesos does not allow {framework.role!r}; choose another with --role": (
            is_role(framework.role)
        ),
        "failover timeout: must be above 0, or any restart would kill every task, and at most "
        "9e9 seconds": 0 < framework.failover_timeout_s <= 9e9,
    }
    return tuple(problem for problem, holds in checks.items() if not holds)


class Ending(StrEnum):
    UNINSTALLING = "uninstalling"
    UNINSTALLING_BY_FORCE = "uninstalling-by-force"
    STOPPED = "stopped"


class Identity(Value):
    """What must not change while the framework has tasks or volumes."""

    name: str
    role: str
    principal: str | None = None
    ending: Ending | None = None


class IdentityChanged(Value):
    field: str
    stored: str | None
    given: str | None

    def __str__(self) -> str:
        return f"the stored {self.field} is {self.stored!r}, not {self.given!r}"


def check_identity(
    stored: Identity, framework: Framework
) -> Result[Identity, tuple[IdentityChanged, ...]]:
    """Mesos accepts a new name or role, and then never offers the old one's volumes again."""
    changes = tuple(
        IdentityChanged(field, getattr(stored, field), getattr(framework, field))
        for field in ("name", "role", "principal")
        if getattr(stored, field) != getattr(framework, field)
    )
    return Failure(changes) if changes else Success(stored)


class AfterRejection(StrEnum):
    SUBSCRIBE_AGAIN = "subscribe again"
    START_AGAIN = "start again under a new ID"
    STOP = "stop until an operator says otherwise"
    EXIT = "exit, keeping the ID"


def judge_rejection(
    message: str, framework: Framework, last_subscribed_at: float | None, now: float
) -> AfterRejection:
    """What an ERROR event calls for. `last_subscribed_at` is of this process alone."""
    if message == "Framework failed over":
        return AfterRejection.SUBSCRIBE_AGAIN
    if message != "Framework has been removed":
        return AfterRejection.EXIT
    # Too soon for the failover timeout to have done it, so a person did.
    if last_subscribed_at is not None and now - last_subscribed_at < framework.failover_timeout_s:
        return AfterRejection.STOP
    return AfterRejection.START_AGAIN
