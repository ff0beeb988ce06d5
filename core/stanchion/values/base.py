"""The base of every value in the core."""

from typing import TYPE_CHECKING, Literal, dataclass_transform

import msgspec


# An immutable value cannot be part of a cycle, so the garbage collector need not track it.
# Defaults are left out of stored records, so changing one changes the stored format.
@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class Value(msgspec.Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """Immutable, hashable and compared by content. Copy one with `msgspec.structs.replace`."""

    if TYPE_CHECKING:

        def __bool__(self) -> Literal[True]: ...
