"""`python -m tests.docs.test_diagrams` draws the diagrams again."""

import re
from pathlib import Path

from stanchion.reconciliation.tasks import NEXT_PHASES, REPORTED_PHASE

PAGE = Path(__file__).parents[2] / "docs" / "architecture.md"


def mermaid(kind, lines):
    return "\n".join(["```mermaid", kind, *(f"    {line}" for line in lines), "```"])


def redrawn(page):
    moves = [f"{old.name} --> {new.name}" for old, news in NEXT_PHASES.items() for new in news]
    meanings = [f"{state} --> {phase.name}" for state, phase in REPORTED_PHASE.items()]
    diagrams = (
        mermaid("stateDiagram-v2", ["[*] --> STAGING", *moves]),
        "Each Mesos state reports one phase. WRITTEN_OFF comes from the unreachable policy alone.",
        mermaid("flowchart LR", meanings),
    )
    between_marks = r"(?s)(?<=<!-- diagrams -->\n).*(?=<!-- end of diagrams -->)"
    return re.sub(between_marks, "\n\n".join(diagrams) + "\n", page)


def test_the_diagrams_follow_the_tables():
    page = PAGE.read_text()
    assert "stateDiagram" in page
    assert page == redrawn(page)


if __name__ == "__main__":
    PAGE.write_text(redrawn(PAGE.read_text()))
