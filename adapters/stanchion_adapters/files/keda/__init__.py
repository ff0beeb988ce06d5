"""KEDA ScaledObjects."""
