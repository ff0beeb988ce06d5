"""Expected failures: one message and an exit status, never a traceback."""

from enum import IntEnum

import click

from stanchion.scheduler.effects import Cause
from stanchion_adapters.api.messages import Trouble
from stanchion_adapters.runtime.text import printable


class Exit(IntEnum):
    """Status 1 is left to an unexpected error, and to a question answered with no."""

    INVALID = 2
    REFUSED = 3
    UNAVAILABLE = 4
    NEEDS_RECOVERY = 5
    STOPPED = 6
    UNAUTHORIZED = 7
    TIMED_OUT = 8


EXITS: dict[str, Exit] = {
    Cause.INVALID: Exit.INVALID,
    Trouble.TOO_LARGE: Exit.INVALID,
    Cause.NOT_FOUND: Exit.REFUSED,
    Cause.CONFLICT: Exit.REFUSED,
    Cause.NOT_READY: Exit.UNAVAILABLE,
    Trouble.STANDBY: Exit.UNAVAILABLE,
    Cause.NEEDS_RECOVERY: Exit.NEEDS_RECOVERY,
    Cause.STOPPED: Exit.STOPPED,
    Cause.UNINSTALLED: Exit.STOPPED,
    Trouble.UNAUTHORIZED: Exit.UNAUTHORIZED,
}


class Failed(click.ClickException):
    def __init__(self, status: Exit, message: str) -> None:
        super().__init__("\n".join(map(printable, message.split("\n"))))
        self.exit_code = status  # type: ignore[misc]


class Refused(Failed):
    """A refusal by the core or the API."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(EXITS.get(cause, Exit.REFUSED), message)
        self.cause = cause
