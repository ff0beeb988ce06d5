"""A cluster on this machine: the fake master, with agents that run real processes."""
