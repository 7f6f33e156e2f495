"""The OpenAPI description, made from the table of operations and their types."""

from importlib.metadata import version
from typing import Any

import msgspec

from memwarden.admin.operations import Operation


class Error(msgspec.Struct):
    error: str
    message: str
    request_id: str


def describe_api(api: str, table: dict[str, Operation]) -> dict[str, Any]:
    operations, whose = table.values(), "root" if api == "admin" else "user"
    types = list(
        {Error: None} | {t: None for each in operations for t in (each.takes, each.gives) if t}
    )
    references, components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(types, references, strict=True))

    paths: dict[str, dict[str, Any]] = {}
    for operation in operations:
        method, _, path = operation.pattern.text.partition(" ")
        paths.setdefault(path, {})[method.lower()] = _describe(operation, schemas, components)
    return {
        "openapi": "3.1.0",
        "info": {"title": f"Memwarden's API under /{api}/", "version": version("memwarden")},
        "security": [{whose: []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {whose: {"type": "http", "scheme": "bearer"}},
        },
    }


def _describe(operation: Operation, schemas: dict[Any, Any], components: Any) -> dict[str, Any]:
    def content(kind: Any) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schemas[kind]}}}

    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in operation.pattern.variables.values()
    ]
    if operation.is_versioned:
        parameters.append({"name": "If-Match", "in": "header", "schema": {"type": "string"}})
    described = {
        "operationId": operation.run.__name__,
        "summary": operation.run.__doc__,
        "parameters": parameters,
        "responses": {
            "200": {"description": "Done", **content(operation.gives)},
            "default": {"description": "Refused, and nothing was changed", **content(Error)},
        },
    }
    if operation.takes and operation.changes_nothing:
        fields = components[operation.takes.__name__]["properties"].items()
        parameters += [{"name": name, "in": "query", "schema": schema} for name, schema in fields]
    elif operation.takes:
        described["requestBody"] = content(operation.takes)
    return described
