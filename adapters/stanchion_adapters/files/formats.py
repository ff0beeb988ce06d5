"""Picks the reader for a file by its name. Each is imported only when a file needs it."""

from collections.abc import Iterator
from pathlib import PurePath

from stanchion_adapters.files.drafts import Draft
from stanchion_adapters.files.places import Place
from stanchion_adapters.files.syntax import FILE_BYTES_MAX, Unreadable, parse_json, parse_toml


def read_drafts(content: bytes, place: Place) -> Iterator[Draft]:
    reader = _READERS.get(PurePath(place.file).suffix.lower())
    if reader is None:
        place.refuse(f"the name must end in one of {', '.join(_READERS)}, which tells its format")
    elif len(content) > FILE_BYTES_MAX:
        place.refuse(f"the file is larger than the limit of {FILE_BYTES_MAX // 2**20} MiB")
    elif not content.strip():
        place.refuse("the file is empty")
    else:
        try:
            yield from reader(content, place)
        except Unreadable as error:
            place.refuse(str(error))


def _toml(content: bytes, place: Place) -> Iterator[Draft]:
    from stanchion_adapters.files.toml.services import read_toml

    return read_toml(parse_toml(content), place)


def _json(content: bytes, place: Place) -> Iterator[Draft]:
    document = parse_json(content)
    if isinstance(document, dict) and "apiVersion" in document:
        return _kubernetes([document], place)
    from stanchion_adapters.files.marathon.groups import read_marathon

    return read_marathon(document, place)


def _yaml(content: bytes, place: Place) -> Iterator[Draft]:
    from stanchion_adapters.files.keda.syntax import parse_yaml

    return _kubernetes(parse_yaml(content), place)


def _kubernetes(documents: list[object], place: Place) -> Iterator[Draft]:
    from stanchion_adapters.files.keda.objects import read_keda

    known = len(place.found)
    drafts = [draft for document in documents for draft in read_keda(document, place)]
    if not drafts and len(place.found) == known:
        place.refuse("holds no KEDA ScaledObject")
    return iter(drafts)


_READERS = {".toml": _toml, ".json": _json, ".yaml": _yaml, ".yml": _yaml}
