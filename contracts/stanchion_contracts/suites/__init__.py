"""One pytest suite for each port. Subclass it and supply your adapter as a fixture."""
