"""How commands find a scheduler of the same user on this host, and its token.

Each scheduler leaves a card, which only its owner can read, in the user's state folder. A token on
a card is sent to that card's addresses and to no other.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import msgspec

from stanchion_adapters.cli.failures import Exit, Failed

TOKEN = "STANCHION_TOKEN"


class Card(msgspec.Struct, frozen=True):
    urls: tuple[str, ...]
    pid: int
    folder: bytes
    """Where the scheduler was started."""
    store: str
    token: str | None
    """None if it came from the environment."""


def given_token() -> str | None:
    token = os.environ.get(TOKEN, "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise Failed(Exit.INVALID, f"{TOKEN} may hold only printable ASCII, without spaces")
    return token or None


@contextmanager
def leave_card(urls: tuple[str, ...], store: str, token: str | None) -> Iterator[Path | None]:
    """Gives the card's path. A card with no token is only a convenience, and may be left out."""
    path = None
    try:
        path = _write(Card(urls, os.getpid(), os.getcwdb(), store, token))
    except (OSError, RuntimeError) as error:
        if token:
            message = f"cannot save the API's token: {error}. Set {TOKEN} or XDG_STATE_HOME"
            raise Failed(Exit.INVALID, message) from None
    try:
        yield path
    finally:
        if path:
            path.unlink(missing_ok=True)


def started_here() -> str | None:
    """The API of a scheduler that was started in the current folder."""
    by_store = {card.store: card.urls[0] for card in _cards() if card.folder == os.getcwdb()}
    if len(by_store) > 1:
        choices = "".join(f"\n  --api {url}  for {store}" for store, url in by_store.items())
        raise Failed(Exit.INVALID, f"several schedulers were started here; choose one:{choices}")
    return next(iter(by_store.values()), None)


def token_for(url: str) -> str | None:
    return next((card.token for card in _cards() if url in card.urls), None)


def _folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "stanchion"


def _write(card: Card) -> Path:
    folder = _folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=folder, delete=False) as file:
        file.write(msgspec.json.encode(card))
    return Path(file.name).replace(folder / f"api-{card.urls[0].removeprefix('http://')}.json")


def _cards() -> Iterator[Card]:
    """Those of schedulers that are still running."""
    with suppress(OSError, RuntimeError):
        for path in sorted(_folder().glob("api-*.json")):
            with suppress(OSError, msgspec.DecodeError):
                card = msgspec.json.decode(path.read_bytes(), type=Card)
                os.kill(card.pid, 0)
                yield card
