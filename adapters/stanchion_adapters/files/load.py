"""Loads service files of any mix of formats: all of them, or every reason why not."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Self, TypeVar

from msgspec.structs import astuple, replace
from returns.result import Failure, Result, Success

from stanchion.validation.services import SERVICES_MAX, autoscaling_problems, problems
from stanchion.values.autoscaling import Autoscaling
from stanchion.values.services import Service
from stanchion_adapters.files.drafts import Draft, ScalingDraft, ServiceDraft, starts_of
from stanchion_adapters.files.formats import read_drafts
from stanchion_adapters.files.places import FileProblem, Place, TooManyProblems, nearest, suggesting
from stanchion_adapters.files.syntax import FILE_BYTES_MAX

__all__ = ["FILE_BYTES_MAX", "FileProblem", "load_autoscaling", "load_contents", "load_services"]

T = TypeVar("T")
D = TypeVar("D", ServiceDraft, ScalingDraft)
Path = str | os.PathLike[str]
Loaded = Result[T, tuple[FileProblem, ...]]
Deployed = Callable[[str], Service | None]

_SUGGEST_AMONG_MAX = 200


def load_services(
    paths: Iterable[Path], deployed: Deployed | None = None
) -> Loaded[tuple[Service, ...]]:
    """The services that the files define, in order, each with the autoscaling that targets it."""
    return _load(lambda loading: loading.add(loading.read(paths)).services(deployed))


def load_contents(
    files: Iterable[tuple[str, bytes]], deployed: Deployed | None = None
) -> Loaded[tuple[Service, ...]]:
    """As `load_services`, from file names and contents.

    A ScaledObject whose target is in none of the files attaches to the service that `deployed`
    gives for that name.
    """
    return _load(lambda loading: loading.add(files).services(deployed))


def load_autoscaling(path: Path) -> Loaded[Mapping[str, Autoscaling]]:
    """The autoscaling in one file, by the name of its target, which need not exist."""

    def policies(loading: _Loading) -> Mapping[str, Autoscaling]:
        drafts = loading.add(loading.read([path])).policies()
        if not drafts and not loading.found:
            Place(loading.found, os.fspath(path)).refuse("holds no ScaledObject or autoscale table")
        return {target: draft.policy for target, draft in drafts.items()}

    return _load(policies)


def _load(work: Callable[["_Loading"], T]) -> Loaded[T]:
    loading = _Loading()
    with suppress(TooManyProblems):
        value = work(loading)
        if not loading.found:
            return Success(value)
    files = dict.fromkeys(problem.file for problem in loading.found)
    order = {file: position for position, file in enumerate(files)}
    return Failure(tuple(sorted(loading.found, key=lambda problem: order[problem.file])))


class _Loading:
    def __init__(self) -> None:
        self.found: list[FileProblem] = []
        self._drafts: list[Draft] = []
        self._refused: set[tuple[str, str, str]] = set()
        self._room = SERVICES_MAX

    def read(self, paths: Iterable[Path]) -> Iterator[tuple[str, bytes]]:
        for path in paths:
            name = os.fspath(path)
            try:
                with open(name, "rb") as file:
                    yield name, file.read(FILE_BYTES_MAX + 1)
            except OSError as error:
                Place(self.found, name).refuse(f"cannot be read: {error.strerror}")

    def add(self, files: Iterable[tuple[str, bytes]]) -> Self:
        for name, content in files:
            self._add(content, Place(self.found, name))
        self._refused = {(each.file, each.subject, each.field) for each in self.found}
        return self

    def _add(self, content: bytes, place: Place) -> None:
        for draft in read_drafts(content, place):
            self._room -= isinstance(draft, ServiceDraft)
            if self._room < 0:
                place.refuse(f"this makes more than the limit of {SERVICES_MAX:,} services")
                break
            self._drafts.append(draft)

    def policies(self) -> dict[str, ScalingDraft]:
        drafts = [draft for draft in self._drafts if isinstance(draft, ScalingDraft)]
        for draft in drafts:
            self._report(draft, autoscaling_problems(draft.policy))
        return _by_name(((draft.target, draft) for draft in drafts), "autoscaled")

    def services(self, deployed: Deployed | None) -> tuple[Service, ...]:
        all_read = not self.found
        drafts = [draft for draft in self._drafts if isinstance(draft, ServiceDraft)]
        for draft in drafts:
            self._report(draft, map(astuple, problems(draft.service)))
        named = _by_name(((draft.service.name, draft) for draft in drafts), "defined")
        services = {name: draft.service for name, draft in named.items()}
        for target, scaling in self.policies().items():
            if service := services.get(target) or (deployed and deployed(target)):
                services[target] = replace(service, autoscaling=scaling.policy)
                # Each part may be within the size limit, and their sum not.
                for problem in () if self.found else problems(services[target]):
                    scaling.place.refuse(str(problem))
            elif all_read:
                guess = nearest(target, named) if len(named) <= _SUGGEST_AMONG_MAX else None
                where = "neither in the files nor deployed" if deployed else "in none of the files"
                cause = suggesting(f"the service {target!r} is {where}", guess)
                scaling.place.at("spec", "scaleTargetRef").refuse(cause)
        return tuple(services.values())

    def _report(self, draft: Draft, found: Iterable[tuple[str, str]]) -> None:
        """Leaves out what follows from a field that could not be read."""
        for field, cause in found:
            place = draft.place.along(draft.spelling.of(field))
            starts = ((place.file, place.subject, start) for start in starts_of(place.field))
            if self._refused.isdisjoint(starts):
                place.refuse(cause)


def _by_name(drafts: Iterable[tuple[str, D]], verb: str) -> dict[str, D]:
    named: dict[str, D] = {}
    for name, draft in drafts:
        first = named.setdefault(name, draft)
        if first is not draft:
            draft.place.refuse(f"the service {name!r} is already {verb} in {first.place}")
    return named
