"""A constraint from its words, which TOML and Marathon share."""

from collections.abc import Sequence

from stanchion.values.needs import Constraint, Operator
from stanchion_adapters.files.places import Place, nearest, suggesting


def read_constraints(rules: Sequence[Sequence[str]], place: Place) -> tuple[Constraint, ...]:
    """All of them, or none if one is unreadable, so that positions stay as in the file."""
    read = [_constraint(words, place.at("constraints", i)) for i, words in enumerate(rules)]
    return () if None in read else tuple(filter(None, read))


def _constraint(words: Sequence[str], place: Place) -> Constraint | None:
    if len(words) not in (2, 3):
        place.refuse("expected a field, an operator and perhaps a value, as in: hostname UNIQUE")
        return None
    field, word, value = (*words, "")[:3]
    operator = Operator.__members__.get(word.upper())
    if operator is None:
        cause = f"{word!r} is not one of {', '.join(Operator)}"
        place.refuse(suggesting(cause, nearest(word, Operator.__members__)))
        return None
    return Constraint(field, operator, value or None)
