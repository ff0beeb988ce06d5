"""The loop around the step function. It knows the ports, and no adapter."""
