"""The JSON Schema of a service file. Run this module to print it."""

import json

import msgspec

from stanchion_adapters.files.toml.shapes import ServiceFile


def schema_text() -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schema = json.loads(json.dumps(msgspec.json.schema(ServiceFile)), object_hook=_widen)
    return json.dumps(dialect | schema, indent=2)


def _widen(node: dict[str, object]) -> dict[str, object]:
    """msgspec lets nothing override a `type`, so the other spellings come under their own key."""
    if "spellings" in node:
        node["type"] = node.pop("spellings")
    return node


if __name__ == "__main__":
    print(schema_text())
