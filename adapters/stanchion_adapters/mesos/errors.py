"""What can go wrong between a scheduler and a master. No message holds a secret."""


class MesosError(Exception):
    """A master could not be reached or understood."""


class CodecError(MesosError, ValueError):
    """The data is not what Mesos sends. The message names the field."""


class SettingsError(MesosError, ValueError):
    """The master's URL, the credentials or the driver cannot be used as given."""


class UnavailableError(MesosError):
    """This master did nothing with the request, so another may be asked."""


class RedirectError(MesosError):
    """This master does not lead, and names the one that does."""

    def __init__(self, location: str) -> None:
        super().__init__(f"redirected to {location!r}")
        self.location = location


def refusal(status: int, body: bytes, location: str | None = None) -> MesosError:
    """The meaning of an HTTP answer other than success."""
    if status == 307 and location:
        return RedirectError(location)
    if status == 401:
        return MesosError("HTTP 401: check STANCHION_MESOS_USER and STANCHION_MESOS_PASSWORD")
    gist = " ".join(body[:GIST_BYTES_MAX].decode(errors="replace").split())
    kind = UnavailableError if status == 503 else MesosError
    return kind(f"HTTP {status}: {gist}" if gist else f"HTTP {status}")


GIST_BYTES_MAX = 300
