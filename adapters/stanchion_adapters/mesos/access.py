"""Credentials and trust, from the environment."""

import ssl
from base64 import b64encode
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from stanchion_adapters.mesos.errors import SettingsError

SCHEDULER_PATH = "/api/v1/scheduler"
OPERATOR_PATH = "/api/v1"
CONNECT_TIMEOUT_S = 5.0
ANSWER_TIMEOUT_S = 75.0


class Access:
    """What every request to a master carries."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.headers = {"Content-Type": "application/json", "Accept": "application/json"}
        user, password = environ.get("STANCHION_MESOS_USER"), _password(environ)
        if bool(user) != bool(password):
            raise SettingsError(
                "set both STANCHION_MESOS_USER and STANCHION_MESOS_PASSWORD "
                "(or STANCHION_MESOS_PASSWORD_FILE), or neither"
            )
        if user:
            token = b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()
            self.headers["Authorization"] = f"Basic {token}"
        self.ca = environ.get("STANCHION_MESOS_CA") or None
        if self.ca:
            try:
                self.tls = ssl.create_default_context(cafile=self.ca)
            except OSError as error:
                raise SettingsError(f"STANCHION_MESOS_CA: cannot load {self.ca}: {error}") from None

    @cached_property
    def tls(self) -> ssl.SSLContext:
        """The system's authorities, which are slow to load, unless one was named."""
        return ssl.create_default_context()


def _password(environ: Mapping[str, str]) -> str | None:
    password = environ.get("STANCHION_MESOS_PASSWORD")
    path = environ.get("STANCHION_MESOS_PASSWORD_FILE")
    if not path:
        return password
    if password:
        raise SettingsError("set STANCHION_MESOS_PASSWORD or its _FILE, not both")
    try:
        return Path(path).read_text("utf-8-sig", "surrogateescape").rstrip("\n")
    except OSError as error:
        raise SettingsError(
            f"STANCHION_MESOS_PASSWORD_FILE: cannot read {path}: {error.strerror}"
        ) from None
