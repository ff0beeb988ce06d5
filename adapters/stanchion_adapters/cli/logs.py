"""The log of a long-running command: one line for each decision, as text or as JSON."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import click

from stanchion_adapters.cli.failures import Failed
from stanchion_adapters.runtime.text import printable, without_credentials

log = logging.getLogger("stanchion_adapters.cli")

log_option = click.option(
    "--log-format",
    type=click.Choice(["text", "json"]),
    default="text",
    envvar="STANCHION_LOG_FORMAT",
    help="Write the log as text (the default) or as one JSON object a line.",
)


@contextmanager
def logging_as(log_format: str) -> Iterator[None]:
    """A log in JSON takes the failure that ends the command too, so that every line parses."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if log_format == "json" else _Text())
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("stanchion_adapters").setLevel(logging.INFO)
    try:
        yield
    except Failed as failure:
        if log_format != "json":
            raise
        tell("stop", failure.message, logging.ERROR)
        raise SystemExit(failure.exit_code) from None
    except Exception:
        log.exception("an unexpected error; nothing is torn down", extra={"topic": "stop"})
        raise SystemExit(1) from None


def tell(topic: str, text: str, level: int = logging.INFO) -> None:
    log.log(level, text, extra={"topic": topic})


class _Entries(logging.Formatter):
    def entry(self, record: logging.LogRecord) -> dict[str, str]:
        time = datetime.fromtimestamp(record.created, UTC)
        entry = {
            "time": time.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "topic": getattr(record, "topic", record.module),
            "subject": getattr(record, "subject", ""),
            "message": without_credentials(record.getMessage()),
        }
        if record.exc_info:
            entry["traceback"] = without_credentials(self.formatException(record.exc_info))
        return entry


class _Json(_Entries):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(self.entry(record))


class _Text(_Entries):
    def format(self, record: logging.LogRecord) -> str:
        entry = self.entry(record)
        text = ": ".join(filter(None, (entry["subject"], entry["message"])))
        line = f"{self.formatTime(record, '%F %T')} {entry['level']:<7} {entry['topic']:<10} {text}"
        return "\n".join(map(printable, [line, *entry.get("traceback", "").splitlines()]))
