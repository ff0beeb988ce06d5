"""Where in a file something is, and what is wrong there."""

import json
import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from msgspec import Struct

PROBLEMS_MAX = 10_000

_PART_CHARACTERS_MAX = 400
_PLAIN_KEY = re.compile(r"[\w-]+")


class FileProblem(Struct, frozen=True):
    file: str
    field: str
    """In the file's own spelling, such as `apps[2].healthChecks[0].path`; empty for the file."""
    cause: str
    """Never quotes the value of an environment variable."""
    subject: str = ""
    """The app or ScaledObject, where the field does not name it."""

    def __str__(self) -> str:
        parts = (self.file, self.subject, self.field, self.cause)
        return ": ".join(_printable(part) for part in parts if part)


class TooManyProblems(Exception):
    """Ends the search for problems; the last one gathered says so."""


class Place(Struct, frozen=True):
    """A field of a file, with the list that gathers problems."""

    found: list[FileProblem]
    file: str
    field: str = ""
    subject: str = ""

    def at(self, *steps: str | int) -> "Place":
        field = self.field
        for step in steps:
            if isinstance(step, int):
                field = f"{field}[{step}]"
            else:
                key = step[:_PART_CHARACTERS_MAX]
                if not _PLAIN_KEY.fullmatch(key):
                    key = json.dumps(key, ensure_ascii=False)
                field = f"{field}.{key}" if field else key
        return Place(self.found, self.file, field, self.subject)

    def along(self, path: str) -> "Place":
        """The place at a path that is already spelled out."""
        field = ".".join(filter(None, (self.field, path)))
        return Place(self.found, self.file, field, self.subject)

    def about(self, subject: str) -> "Place":
        return Place(self.found, self.file, self.field, subject)

    def refuse(self, cause: str) -> None:
        self.found.append(FileProblem(self.file, self.field, cause, self.subject))
        if len(self.found) == PROBLEMS_MAX:
            self.found.append(FileProblem(self.file, "", f"stopped at {PROBLEMS_MAX:,} problems"))
            raise TooManyProblems

    def refuse_if_set(self, table: Struct, causes: Mapping[str, str]) -> None:
        """Refuse each of these keys of the table here, unless it is absent, empty or false."""
        for name, key in zip(table.__struct_fields__, table.__struct_encode_fields__, strict=True):
            if key in causes and getattr(table, name):
                self.at(key).refuse(f"not supported: {causes[key]}")

    def __str__(self) -> str:
        return f"{self.file} ({self.field})" if self.field else self.file


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a slip for."""
    folded = {_fold(choice): choice for choice in choices}
    matches = get_close_matches(_fold(word), folded, n=1, cutoff=0.7)
    return folded[matches[0]] if matches else None


def suggesting(cause: str, guess: str | None) -> str:
    return f"{cause}; did you mean {guess!r}?" if guess else cause


def _fold(word: str) -> str:
    return word.lower().replace("_", "").replace("-", "")


def _printable(text: str) -> str:
    """Short, and with nothing that a terminal would obey."""
    if len(text) > _PART_CHARACTERS_MAX:
        half = _PART_CHARACTERS_MAX // 2
        text = f"{text[:half]}...{text[-half:]}"
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
