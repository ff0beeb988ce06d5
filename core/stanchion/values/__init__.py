"""The immutable values that every rule family shares."""
