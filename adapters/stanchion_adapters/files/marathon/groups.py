"""Finds the apps in whatever a Marathon file holds."""

import posixpath
from collections.abc import Iterator

from stanchion.validation.services import NAME_BYTES_MAX
from stanchion_adapters.files.drafts import ServiceDraft
from stanchion_adapters.files.marathon.apps import NO_DEPENDENCIES, read_app
from stanchion_adapters.files.marathon.shapes import App, Group
from stanchion_adapters.files.places import Place
from stanchion_adapters.files.shapes import conform

_NO_PODS = "an instance is one task, so there are no pods"
_UNSUPPORTED = {
    "pods": _NO_PODS,
    "dependencies": NO_DEPENDENCIES,
    "enforceRole": "every service runs in the scheduler's one role",
}


def read_marathon(document: object, place: Place) -> Iterator[ServiceDraft]:
    for index, item in enumerate(document) if isinstance(document, list) else [(None, document)]:
        here = place if index is None else place.at(index)
        match item:
            case {"app": app, **others} if not others:
                yield from _app(app, "/", here.at("app"))
            case {"apps": _} | {"groups": _} | {"pods": _}:
                yield from _group(item, "/", here)
            case {"containers": _, "scaling": _} | {"containers": [{"resources": _}, *_]}:
                here.at("containers").refuse(f"not supported: {_NO_PODS}")
            case _:
                yield from _app(item, "/", here)


def _group(raw: object, parent: str, place: Place) -> Iterator[ServiceDraft]:
    if group := conform(raw, Group, place):
        place.refuse_if_set(group, _UNSUPPORTED)
        path = _resolve(group.id, parent)
        if len(path) > NAME_BYTES_MAX:
            place.at("id").refuse(f"is longer than the {NAME_BYTES_MAX} bytes that a name may take")
            return
        for index, app in enumerate(group.apps):
            yield from _app(app, path, place.at("apps", index))
        for index, inner in enumerate(group.groups):
            yield from _group(inner, path, place.at("groups", index))


def _app(raw: object, parent: str, place: Place) -> Iterator[ServiceDraft]:
    match raw:
        case {"id": str(app_id)} if place.field:
            place = place.about(f"app {_resolve(app_id, parent)}")
    if app := conform(raw, App, place):
        yield read_app(app, _resolve(app.id, parent).strip("/"), place)


def _resolve(path: str, parent: str) -> str:
    return posixpath.normpath(posixpath.join(parent, path))
