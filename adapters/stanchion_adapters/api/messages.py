"""What the API takes and gives, besides the core's commands and views. Clients import only this."""

from enum import StrEnum

from stanchion.scheduler.effects import Cause
from stanchion.scheduler.views import View
from stanchion.values.base import Value

BODY_BYTES_MAX = 2**20
FILES_BYTES_MAX = 32 * 2**20
BULK_BYTES_MAX = 48 * 2**20
"""Room for the files in base64, or for the IDs of a whole cluster's volumes."""


class Nothing(Value):
    pass


class StatusQuery(Value):
    service: str | None = None
    tasks: bool = True


class ServiceQuery(Value):
    service: str


class ChangeQuery(Value):
    dry_run: bool = False


class File(Value):
    name: str
    """Its ending tells the format."""
    content: bytes


class ApplyFiles(Value):
    """Create or update all the services in these files, or none."""

    files: tuple[File, ...]


class Edit(View):
    field: str
    old: str | None
    new: str | None


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    """Its tasks are replaced by a rolling update."""
    ADJUST = "adjust"
    """Its running tasks are left alone."""
    KEEP = "keep"


class Difference(View):
    service: str
    action: Action
    version: str
    wanted: int
    edits: tuple[Edit, ...]


class Outcome(View):
    dry_run: bool
    differences: tuple[Difference, ...] = ()


class Health(View):
    leading: bool


class Lag(View):
    lag: int | None
    active: bool
    replicas: int


class Trouble(StrEnum):
    """Why a request failed, where the core was not asked."""

    UNAUTHORIZED = "unauthorized"
    TOO_LARGE = "too-large"
    STANDBY = "standby"


class Problem(View):
    cause: str
    """A `Cause` or a `Trouble`."""
    message: str
    leader: str | None = None


class ProblemError(Exception):
    def __init__(self, cause: Cause | Trouble, message: str, leader: str | None = None) -> None:
        super().__init__(message)
        self.problem = Problem(cause, message, leader)
