"""A fake of the monitoring port of NATS Streaming and JetStream."""
