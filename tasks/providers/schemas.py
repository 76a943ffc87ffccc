"""Rewrites a tool's JSON Schema without the forms that providers refuse. It may then allow more, and never less."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

import jsonschema_rs

from models.codec import Json, dumps
from models.domain.json_schema import COMBINATORS, SUBSCHEMA, SUBSCHEMA_LIST, SUBSCHEMA_MAP
from models.domain.pacing import breathe
from models.domain.schema_subset import BIG_NUMBER

NOT_AT_THE_ROOT = (*COMBINATORS, "$ref", "enum", "const", "not")
DROPPED = ("$schema", "$id", "additionalItems")
HOLDS_DATA = ("enum", "const", "default", "examples")
MAX_BRANCHES, MAX_BIG_NUMBERS = 64, 64

# OpenAI compiles patterns with Python's `re`, which lacks these.
FOREIGN_PATTERN = re.compile(r"\\[pPkchzQ]|\\[ux]\{|\(\?<[A-Za-z]")


def tidy(schema: Json) -> tuple[Json, str]:
    """The schema to send, and words for the tool's description that say what the root could not keep."""
    root = _tidied(schema, schema)
    lifted = {keyword: root.pop(keyword) for keyword in NOT_AT_THE_ROOT if keyword in root}
    root["type"] = "object"
    root.setdefault("properties", {})
    if not lifted:
        return root, ""
    for branch, is_binding in islice(_branches(lifted, root), MAX_BRANCHES):
        _merge(root, branch, is_binding)
    return root, f"Its arguments must also match this JSON Schema: {dumps(lifted)}"


def renamed(schema: Json, new_names: dict[str, str]) -> Json:
    """With other names for some of the root's properties."""
    if not new_names:
        return schema
    properties = {new_names.get(name, name): member for name, member in schema["properties"].items()}
    required = {"required": [new_names.get(name, name) for name in schema["required"]]} if "required" in schema else {}
    return schema | {"properties": properties} | required


def _branches(lifted: Json, root: Json) -> Iterator[tuple[Json, bool]]:
    """Each schema that the root combines, and whether it always applies. References can make this endless."""
    waiting: deque[tuple[Any, bool]] = deque([(lifted, True)])
    while waiting:
        branch, is_binding = waiting.popleft()
        if not isinstance(branch, dict):
            continue
        yield branch, is_binding
        if "$ref" in branch:  # which can point at any JSON, and not only at what has been tidied
            waiting.append((_tidied(_target(root, branch["$ref"]), root), is_binding))
        for keyword in COMBINATORS:
            waiting += [(inner, is_binding and keyword == "allOf") for inner in branch.get(keyword, ())]


def _merge(root: Json, branch: Json, is_binding: bool) -> None:
    """Adds a branch's properties to the root, where the model will see them."""
    for name, member in branch.get("properties", {}).items():
        breathe()
        known = root["properties"].get(name)
        if not known:
            root["properties"][name] = member
        elif member and isinstance(known, dict):
            choices = known["anyOf"] if known.keys() == {"anyOf"} else [known]
            if member not in choices:
                root["properties"][name] = {"anyOf": [*choices, member]}
    if is_binding and "required" in branch:
        root["required"] = list(dict.fromkeys([*root.get("required", ()), *branch["required"]]))


def _target(root: Json, reference: Any) -> Any:
    """What a local reference points to, if anything."""
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return None
    found: Any = root
    for step in reference.split("/")[1:]:
        members = dict(zip(map(str, range(len(found))), found, strict=True)) if isinstance(found, list) else found
        found = members.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(members, dict) else None
    return found


def _tidied(given: Any, root: Json) -> Any:
    if not isinstance(given, dict):
        return given if isinstance(given, bool) else {}
    schema = {keyword: value for keyword, value in _modern(given).items() if _is_taken(keyword, value, root)}
    for keyword, value in schema.items():
        if keyword in SUBSCHEMA:
            schema[keyword] = _tidied(value, root)
        elif keyword in SUBSCHEMA_LIST:
            schema[keyword] = [_tidied(member, root) for member in value]
        elif keyword in SUBSCHEMA_MAP:
            schema[keyword] = {name: _tidied(member, root) for name, member in value.items()}
    types = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
    if "array" in types:
        schema.setdefault("items", {})
    if "object" in types:
        schema.setdefault("properties", {})
    for name in schema.get("required", ()):  # Gemini refuses one that is not declared
        schema.setdefault("properties", {}).setdefault(name, {})
    return schema


def _is_taken(keyword: str, value: Any, root: Json) -> bool:
    breathe()
    if keyword in DROPPED:
        return False
    if keyword == "$ref":
        return _target(root, value) is not None
    if keyword == "pattern":
        return isinstance(value, str) and not FOREIGN_PATTERN.search(value)
    if keyword in SUBSCHEMA_LIST:
        return isinstance(value, list) and bool(value)
    if keyword in SUBSCHEMA_MAP:
        return isinstance(value, dict)
    if keyword in SUBSCHEMA:
        return True
    if keyword not in HOLDS_DATA and _lists_big_numbers(value):
        return False
    return jsonschema_rs.meta.is_valid({keyword: value})


def _lists_big_numbers(value: Any) -> bool:
    """Where names belong. The meta-schema would compare every pair of them, slowly, before it said so."""
    return isinstance(value, list | dict) and len(BIG_NUMBER.findall(dumps(value))) > MAX_BIG_NUMBERS


def _modern(schema: Json) -> Json:
    """With what older drafts spell another way spelled as 2020-12 does."""
    schema = dict(schema)
    if isinstance(places := schema.get("items"), list):
        schema["items"] = {"anyOf": places}
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if schema.get(exclusive) is True and bound in schema:
            schema[exclusive] = schema.pop(bound)
    return schema
