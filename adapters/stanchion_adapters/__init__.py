"""Everything in Stanchion that touches the world: stores, Mesos, queues, files and the CLI."""
