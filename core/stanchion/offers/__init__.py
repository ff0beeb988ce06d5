"""Offer evaluation: which slices of which offers each task gets, or every reason why none."""
