"""The routes as an OpenAPI document."""

import json
import re

from reference.declared import NOTICE, Row

ERROR = {
    "type": "object",
    "required": ["status", "message"],
    "properties": {"status": {"type": "integer"}, "message": {"type": "string"}},
}
SCALARS = {bool: "boolean", int: "number", float: "number", str: "string"}


def schema_of(sample: object) -> Row:
    """The fields that a sample shows. There may be others, and an unknown value is null."""
    if isinstance(sample, dict):
        return {
            "type": ["object", "null"],
            "properties": {name: schema_of(each) for name, each in sample.items()},
        }
    if isinstance(sample, list):
        return {"type": "array", "items": schema_of(sample[0]) if sample else {}}
    return {} if sample is None else {"type": [SCALARS[type(sample)], "null"]}


def content(route: Row, part: str) -> Row:
    text = route[part]
    if not text.startswith(("{", "[")):
        media = "text/html" if text.startswith("<") else "text/plain"
        return {media: {"schema": {"type": "string"}, "example": text}}
    sample = json.loads(text)
    schema: Row = schema_of(sample) | {"type": "object" if isinstance(sample, dict) else "array"}
    if route["path"] == "/diag":  # Its payload is a string, or whatever the subquery gives.
        schema["properties"]["elements"]["items"]["properties"]["status"] = {}
    return {"application/json": {"schema": schema, "example": sample}}


def parameter(key: Row) -> Row:
    schema: Row = {"type": key["type"] if key["type"] in ("boolean", "integer", "number") else "string"}
    if key["choices"]:
        schema["enum"] = key["choices"]
    if key["repeatable"]:
        schema = {"type": "array", "items": schema}
    required = key["help"].startswith("Required.")
    return {
        "name": key["name"],
        "in": "query",
        "required": required,
        "description": key["help"],
        "schema": schema,
    }


def operation(route: Row) -> Row:
    in_path = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"\{(\w+)\}", route["path"])
    ]
    success = {"description": "Done."} | ({"content": content(route, "reply")} if route["reply"] else {})
    described = {
        "operationId": "_".join([route["method"].lower(), *(re.findall(r"\w+", route["path"]) or ["root"])]),
        "summary": route["help"],
        "parameters": in_path + [parameter(key) for key in route["parameters"]],
        "responses": {str(route["status"]): success, "default": {"$ref": "#/components/responses/Refusal"}},
    }
    if route["request"]:
        described["requestBody"] = {"content": content(route, "request")}
    if route["anonymous"]:
        described["security"] = []
    return described


def document(declared: Row) -> str:
    paths: Row = {}
    for route in declared["routes"]:
        paths.setdefault(route["path"], {})[route["method"].lower()] = operation(route)
    refusal = {"description": "The cause, and the fix.", "content": {"application/json": {"schema": ERROR}}}
    whole = {
        "openapi": "3.1.0",
        "info": {"title": "weir", "version": declared["version"], "description": NOTICE},
        "servers": [{"url": "http://127.0.0.1:32311"}],
        "security": [{}, {"token": []}],
        "paths": paths,
        "components": {
            "responses": {"Refusal": refusal},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
    return json.dumps(whole, indent=1) + "\n"
