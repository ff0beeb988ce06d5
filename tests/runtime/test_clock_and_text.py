import pytest

from stanchion_adapters.runtime.clock import SteadyClock
from stanchion_adapters.runtime.text import printable, without_credentials


def test_the_clock_follows_a_jump_forwards_and_runs_on_through_a_jump_back():
    wall, monotonic = iter([1000, 1001, 2000, 500, 501]), iter(range(5))
    clock = SteadyClock(wall.__next__, monotonic.__next__)
    assert [clock() for _ in range(4)] == [1001, 2000, 2001, 2002]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (
            "fetching 'https://me:p@ss@host/a.tgz' failed",
            "fetching 'https://***@host/a.tgz' failed",
        ),
        ("https://host/a?signature=abc and more", "https://host/a?*** and more"),
        (
            "http://host/a@b is fine, me@example.com? yes",
            "http://host/a@b is fine, me@example.com? yes",
        ),
    ],
)
def test_credentials_in_urls_are_hidden(text, shown):
    assert without_credentials(text) == shown


def test_control_characters_are_shown_and_not_obeyed():
    assert printable("é\x1b[2J\n\u202e\udc80") == "é\\x1b[2J\\n\\u202e\\udc80"
