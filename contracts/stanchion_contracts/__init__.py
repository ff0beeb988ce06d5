"""Fakes, contract suites, invariants, the exhaustive checker and the simulator."""
