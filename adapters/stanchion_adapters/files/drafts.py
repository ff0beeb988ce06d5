"""What the readers make of a file: core values not yet validated, and where they came from."""

import re
from collections.abc import Mapping

from msgspec import Struct

from stanchion.values.autoscaling import Autoscaling
from stanchion.values.services import Service
from stanchion_adapters.files.places import Place


class Spelling(Struct, frozen=True):
    """Turns a path into a core value into the path that a file has for it."""

    starts: Mapping[str, str]
    """For the start of a path; the longest match wins."""
    ends: Mapping[str, str]
    """For the last name of what is left, unless the user chose that name."""

    def of(self, field: str) -> str:
        for start in starts_of(field):
            if start in self.starts:
                rest = field.removeprefix(start)
                inner, dot, last = rest.rpartition(".")
                if last in self.ends and start not in ("process.env", "needs.scalars"):
                    rest = f"{inner}{dot}{self.ends[last]}"
                return f"{self.starts[start]}{rest}".strip(".")
        return self.ends.get(field, field)

    def with_starts(self, starts: Mapping[str, str]) -> "Spelling":
        return Spelling({**self.starts, **starts}, self.ends) if starts else self


class ServiceDraft(Struct, frozen=True):
    service: Service
    place: Place
    spelling: Spelling


class ScalingDraft(Struct, frozen=True):
    target: str
    policy: Autoscaling
    place: Place
    spelling: Spelling


Draft = ServiceDraft | ScalingDraft


def starts_of(field: str) -> list[str]:
    """`a.b[0]`, `a.b` and `a`, for `a.b[0]`."""
    cuts = [step.start() for step in re.finditer(r"[.\[]", field)]
    return [field, *(field[:cut] for cut in reversed(cuts))]
