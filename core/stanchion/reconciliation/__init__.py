"""Reconciliation: who the framework is, and what each report from Mesos means."""
