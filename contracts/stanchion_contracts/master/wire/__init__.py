"""Mesos v1 JSON for the fake master, written apart from the adapters so as to check them."""
