"""Stanchion's own service files."""
