"""Adapters for the Store port. `urls.open_store` picks one by its URL scheme."""
