"""Getting a task's sandbox ready."""

import asyncio
import os
import shutil
import sys
import tarfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

import httpx

from stanchion.values.process import Fetch, Process

# As on a real agent, a task does not get the environment of whatever started the cluster.
_INHERITED = ("HOME", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "LOGNAME", "TMPDIR", "TZ", "USER")
_TAR_SUFFIXES = (".tar", ".tgz", ".tar.gz", ".tbz2", ".tar.bz2", ".txz", ".tar.xz")
_FETCH_TIMEOUT_S = 60.0


class CannotLaunch(Exception):
    pass


def environment(process: Process, sandbox: Path) -> dict[str, str]:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])
    return inherited | {"PATH": path} | dict(process.env) | {"MESOS_SANDBOX": str(sandbox)}


async def furnish(sandbox: Path, process: Process, volumes: Mapping[str, Path]) -> None:
    """Link in the volumes, by their paths, and the mounts; then fetch."""
    container = process.container
    if container and container.image:
        raise CannotLaunch(
            f"the local cluster runs plain commands, and cannot run the image {container.image}."
            " Give the service a command and no image, or use a real Mesos master"
        )
    for path, folder in volumes.items():
        if "/" not in path:  # Mesos skips such a volume too.
            folder.mkdir(parents=True, exist_ok=True)
            (sandbox / path).symlink_to(folder)
    for mount in container.mounts if container else ():
        _inside(sandbox, mount.container_path, "a mount").symlink_to(sandbox / mount.host_path)
    for fetch in process.fetch:
        # The rest of a URI may hold a secret.
        name = Path(unquote(urlsplit(fetch.uri).path)).name
        try:
            await _fetch(
                fetch, _inside(sandbox, fetch.output_file or name, "a fetched file"), sandbox
            )
        except httpx.HTTPStatusError as error:
            raise CannotLaunch(f"fetching {name} gave HTTP {error.response.status_code}") from None
        except (httpx.HTTPError, httpx.InvalidURL, tarfile.TarError, zipfile.BadZipFile) as error:
            raise CannotLaunch(f"fetching {name} failed: {type(error).__name__}") from None


async def _fetch(fetch: Fetch, target: Path, sandbox: Path) -> None:
    uri = urlsplit(fetch.uri)
    if uri.scheme in ("http", "https"):
        host = uri.hostname or ""
        proxied = not (host in ("localhost", "::1") or host.startswith("127."))
        async with (
            httpx.AsyncClient(trust_env=proxied, timeout=_FETCH_TIMEOUT_S) as client,
            client.stream("GET", fetch.uri, follow_redirects=True) as response,
        ):
            response.raise_for_status()
            with target.open("wb") as file:
                async for chunk in response.aiter_bytes():
                    file.write(chunk)
    elif uri.scheme in ("", "file"):
        source = unquote(uri.path) if uri.scheme else fetch.uri
        await asyncio.to_thread(shutil.copy, source, target)
    else:
        raise CannotLaunch(f"the local cluster cannot fetch {uri.scheme} URIs")
    if fetch.executable:
        target.chmod(0o755)
    elif fetch.extract and target.name.endswith(".zip"):
        await asyncio.to_thread(_unzip, target, sandbox)
    elif fetch.extract and target.name.endswith(_TAR_SUFFIXES):
        await asyncio.to_thread(_untar, target, sandbox)


def _unzip(archive: Path, sandbox: Path) -> None:
    with zipfile.ZipFile(archive) as opened:
        for member in opened.infolist():
            extracted = Path(opened.extract(member, sandbox))
            if member.external_attr >> 16 & 0o100:
                extracted.chmod(0o755)


def _untar(archive: Path, sandbox: Path) -> None:
    with tarfile.open(archive) as opened:
        opened.extraction_filter = getattr(tarfile, "data_filter", None)  # New in Python 3.11.4.
        opened.extractall(sandbox)


def _inside(sandbox: Path, relative: str, what: str) -> Path:
    path = Path(relative)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise CannotLaunch(
            f"the local cluster needs a path in the sandbox for {what}: '{relative}'"
        )
    (sandbox / path).parent.mkdir(parents=True, exist_ok=True)
    return sandbox / path
