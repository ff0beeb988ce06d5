"""The HTTP API. It knows the core and the loop, and no adapter."""
