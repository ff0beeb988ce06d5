"""The queue port, on the monitoring pages of NATS Streaming and JetStream."""
