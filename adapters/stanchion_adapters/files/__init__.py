"""Service files: Stanchion TOML, Marathon JSON and KEDA YAML. Start at `load`."""
