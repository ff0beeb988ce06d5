"""The base of every value in the core."""

import msgspec


# An immutable value cannot be part of a cycle, so the garbage collector need not track it.
# Defaults are left out of stored records, so changing one changes the stored format.
class Value(msgspec.Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """Immutable, hashable and compared by content. Copy one with `msgspec.structs.replace`."""
