import json
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "recordings" / "mesos"
LINES = {
    path.stem: [json.loads(line) for line in path.read_text().splitlines()]
    for path in sorted(FOLDER.glob("*.jsonl"))
}


def events(kind=None, name=None):
    lines = LINES[name] if name else [line for each in LINES.values() for line in each]
    found = [line["event"] for line in lines if "event" in line]
    return [event for event in found if kind in (None, event["type"])]


def operator_answer(kind):
    return next(
        line["body"]
        for lines in LINES.values()
        for line in lines
        if line.get("request") == {"type": kind}
    )
