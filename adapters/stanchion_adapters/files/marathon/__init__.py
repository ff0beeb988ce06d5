"""Marathon app and group files."""
