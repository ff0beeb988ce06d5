"""Checking the real step function against the model of Mesos.

`world` is the state, `loop` and `environment` are its moves, and `invariants` judge each move.
`search` takes every choice of move, `simulator` takes seeded ones, and `machine` lets Hypothesis.
"""
