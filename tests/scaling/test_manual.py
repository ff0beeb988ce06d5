import doctest
import runpy
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def test_the_lag_rule_example_wakes_five_workers(capsys):
    runpy.run_path(str(DOCS / "examples" / "lag_rule.py"))
    reading, reason = capsys.readouterr().out.splitlines()
    assert reading.startswith("Backlog(lag=1100,")
    assert reason.startswith("5 replicas")


def test_the_examples_in_the_manual_hold():
    result = doctest.testfile(str(DOCS / "scaling.md"), module_relative=False)
    assert result.attempted
    assert not result.failed
