"""Volume matching: reserve and create, reuse, wait or release."""
