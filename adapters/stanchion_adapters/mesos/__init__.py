"""The Mesos port: `connect.open_mesos` for a connection, `codec` for the JSON alone."""
