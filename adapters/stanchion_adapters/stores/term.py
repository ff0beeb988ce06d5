"""The part of a term that is the same in every store."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from stanchion.ports import KEY_BYTES_MAX, VALUE_BYTES_MAX, Change, StoreError

Failures = tuple[type[Exception], ...]


class Fault(Exception):
    """Something an adapter found wrong. `reporting` adds where."""


class Deposed(Fault):
    def __init__(self) -> None:
        super().__init__("leadership is lost")


@contextmanager
def reporting(place: str, failures: Failures = ()) -> Iterator[None]:
    """Turn a `Fault`, or one of a library's `failures`, into a `StoreError` naming the store."""
    expected: Failures = (Fault, UnicodeError, *failures)
    try:
        yield
    except expected as error:
        raise StoreError(f"{place}: {error}") from error


class BaseTerm(ABC):
    """A `Term` that refuses oversized changes up front, and resigns at its first failure."""

    def __init__(self, place: str, failures: Failures = ()) -> None:
        self._place = place
        self._failures = failures
        self._over = False

    @abstractmethod
    def _read(self) -> dict[str, bytes]: ...

    @abstractmethod
    def _commit(self, changes: Sequence[Change]) -> None:
        """Check leadership and write in one atomic step, or in several, each with its check."""

    @abstractmethod
    def _confirm(self) -> None: ...

    @abstractmethod
    def _release(self) -> None:
        """Give up leadership if this term still holds it. Called once."""

    def read(self) -> dict[str, bytes]:
        with self._leading():
            records = self._read()
            # Had another leader written meanwhile, the records could be a mixture.
            self._confirm()
            return records

    def commit(self, changes: Sequence[Change]) -> None:
        with self._leading():
            for key, value in changes:
                _check_size(key, value)
            if changes:
                self._commit(changes)
            else:
                self._confirm()

    def confirm(self) -> None:
        with self._leading():
            self._confirm()

    def resign(self) -> None:
        if not self._over:
            self._over = True
            with suppress(Fault, *self._failures):
                self._release()

    @contextmanager
    def _leading(self) -> Iterator[None]:
        try:
            with reporting(self._place, self._failures):
                if self._over:
                    raise Fault("the term is over")
                yield
        except BaseException:
            self.resign()
            raise


def _check_size(key: str, value: bytes | None) -> None:
    if (key_bytes := len(key.encode())) > KEY_BYTES_MAX:
        raise Fault(
            f"the key starting {key[:40]!r} has {key_bytes:,} bytes, over the limit of "
            f"{KEY_BYTES_MAX:,}; nothing was written"
        )
    if value is not None and len(value) > VALUE_BYTES_MAX:
        raise Fault(
            f"the value of {key!r} has {len(value):,} bytes, over the limit of "
            f"{VALUE_BYTES_MAX:,}; nothing was written"
        )
