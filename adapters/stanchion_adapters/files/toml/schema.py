"""The JSON Schema of a service file. Run this module to print it."""

import json

import msgspec

from stanchion_adapters.files.toml.shapes import ServiceFile


def schema_text() -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | msgspec.json.schema(ServiceFile), indent=2)


if __name__ == "__main__":
    print(schema_text())
