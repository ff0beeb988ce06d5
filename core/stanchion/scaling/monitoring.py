"""What the values that mirror a server's monitoring pages have in common."""

from typing import Annotated

from msgspec import Meta

from stanchion.values.base import Value

Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Monitored(Value, forbid_unknown_fields=False):
    """The part of a page that a rule needs, under the server's own field names."""
