"""Making other people's text fit to show."""

import re

_USERINFO = re.compile(r"(?<=://)[^\s/]*@")
_QUERY = re.compile(r"(://[^\s?]{0,2048}+\?)[^\s'\"]+")


def without_credentials(text: str) -> str:
    """Hides the user, password and query of every URL in the text."""
    return _QUERY.sub(r"\1***", _USERINFO.sub("***@", text))


def printable(text: str) -> str:
    """One line that a terminal will show and not obey."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
