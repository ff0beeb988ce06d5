"""The OpenAPI document, drawn from the table of endpoints and the types that they decode."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from stanchion_adapters.api.messages import Problem
from stanchion_adapters.api.operations import Endpoint

Json = dict[str, Any]


def describe(endpoints: Sequence[Endpoint]) -> Json:
    types = [Problem, *(kind for each in endpoints for kind in (each.gives, each.body) if kind)]
    references, components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(types, references, strict=True))
    return {
        "openapi": "3.1.0",
        "info": {"title": "Stanchion", "version": version("stanchion")},
        "paths": {each.path: _path(each, schemas) for each in endpoints},
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _path(endpoint: Endpoint, schemas: dict[Any, Json]) -> Json:
    def content(kind: object) -> Json:
        return {"content": {"application/json": {"schema": schemas[kind]}}}

    operation = {
        "operationId": endpoint.path.removeprefix("/v1").strip("/").replace("/", "_"),
        "summary": endpoint.summary,
        "parameters": [
            {
                "name": field.name,
                "in": "query",
                "required": field.required,
                "schema": msgspec.json.schema(field.type),
            }
            for field in msgspec.structs.fields(endpoint.query)
        ],
        "responses": {
            "200": {"description": "Done", **content(endpoint.gives)},
            "default": {"description": "Refused, or sent on to the leader", **content(Problem)},
        },
    }
    if not endpoint.body:
        return {"get": operation}
    return {
        "post": operation | {"requestBody": content(endpoint.body), "security": [{"token": []}]}
    }
