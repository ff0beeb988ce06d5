"""The decisions of a Mesos scheduler, as pure functions."""
