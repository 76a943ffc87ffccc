"""JSON Schemas of typed records, in the forms that generators of clients read best."""

from typing import Any

import msgspec

from models.codec import Json

REFERENCE = "#/components/schemas/{name}"


def of(kind: Any) -> Json:
    [schema], _ = msgspec.json.schema_components([kind], ref_template=REFERENCE)
    return _as_sent(schema)


def of_events(frames: Any) -> Json:
    data = {"type": "string", "contentMediaType": "application/json", "contentSchema": of(frames)}
    return {"type": "object", "properties": {"event": {"type": "string"}, "id": {"type": "string"}, "data": data}}


def components(kinds: list[Any]) -> Json:
    """The schemas that those of `kinds` refer to, by name."""
    _, named = msgspec.json.schema_components(kinds, ref_template=REFERENCE)
    return _as_sent(named)


def _as_sent(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_as_sent(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if schema.get("format") == "decimal":  # our encoder writes money as a number
        return {"type": "number"}
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}
    members = {name: _as_sent(member) for name, member in schema.items()}
    if isinstance(choices := members.get("enum"), list) and all(isinstance(choice, str) for choice in choices):
        members["type"] = "string"
    if "discriminator" in members:
        members["oneOf"] = members.pop("anyOf")
    return members
