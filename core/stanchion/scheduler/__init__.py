"""The step function, which composes the four rule families into a scheduler."""
