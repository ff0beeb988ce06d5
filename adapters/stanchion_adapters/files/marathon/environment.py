"""The variables that Marathon gives a task, bar those that depend on where it runs."""

import re
from hashlib import blake2b

from stanchion_adapters.files.marathon.containers import NO_SECRETS
from stanchion_adapters.files.marathon.shapes import App
from stanchion_adapters.files.places import Place
from stanchion_adapters.files.shapes import conform
from stanchion_adapters.files.units import Text, pairs

_LABEL_NAME_MAX = 492
_LABEL_VALUE_MAX = 511


def read_environment(app: App, name: str, place: Place) -> tuple[tuple[str, str], ...]:
    labels = {
        re.sub(r"[^A-Z0-9_]+", "_", key.upper()): value
        for key, value in sorted(app.labels.items())
        if len(key) <= _LABEL_NAME_MAX and len(value) <= _LABEL_VALUE_MAX
    }
    variables = {
        "MARATHON_APP_ID": f"/{name}",
        "MARATHON_APP_ENFORCE_GROUP_ROLE": "FALSE",
        "MARATHON_APP_RESOURCE_CPUS": str(float(app.cpus)),
        "MARATHON_APP_RESOURCE_MEM": str(float(app.mem)),
        "MARATHON_APP_RESOURCE_DISK": str(float(app.disk)),
        "MARATHON_APP_RESOURCE_GPUS": f"{app.gpus:.0f}",
        "MARATHON_APP_LABELS": " ".join(labels),
        **{f"MARATHON_APP_LABEL_{key}": value for key, value in labels.items()},
    }
    if app.container and app.container.docker:
        variables["MARATHON_APP_DOCKER_IMAGE"] = app.container.docker.image
    if app.env:
        variables |= _own(app, place.at("env"))
    variables.setdefault("MARATHON_APP_VERSION", _version(app, variables))
    return pairs(variables)


def _own(app: App, place: Place) -> dict[str, str]:
    texts = {}
    for key, value in app.env.items():
        if isinstance(value, dict) and "secret" in value:
            place.at(key).refuse(f"not supported: {NO_SECRETS}")
        else:
            texts[key] = value
    return conform(texts, dict[str, Text], place) or {}


def _version(app: App, variables: dict[str, str]) -> str:
    """Marathon's is the time of the last change, which would restart tasks at every load."""
    words = [app.cmd or "", *app.args, *map("=".join, pairs(variables))]
    return blake2b("\0".join(words).encode(errors="replace"), digest_size=6).hexdigest()
