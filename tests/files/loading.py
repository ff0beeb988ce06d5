"""Shorthands for loading text as if it were a file."""

import json
from pathlib import Path

from stanchion_adapters.files.load import load_contents

SAMPLES = Path(__file__).parent / "samples"


def load(**texts):
    """Each keyword is a file's format, as in `toml="..."`; JSON may be given as data."""
    return load_contents(
        (f"f.{suffix}", (text if isinstance(text, str) else json.dumps(text)).encode())
        for suffix, text in texts.items()
    )


def service(**texts):
    [only] = load(**texts).alt(lambda found: list(map(str, found))).unwrap()
    return only


def refusals(**texts):
    return {problem.field: problem.cause for problem in load(**texts).failure()}
