"""Scaling: from a queue reading to lag, and from lag to a replica count."""
