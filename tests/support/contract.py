"""Checks replies and frames against our OpenAPI document, and the API contract if a copy lies beside the project."""

import json
import re
from functools import cache

import jsonschema_rs
import pytest
import yaml

from app.factory import create_app
from app.parts import Parts
from models.settings import settings
from tests.support.stack import ROOT

SHARED = ROOT.parent / "shared"
CONTRACT = SHARED / "contract/openapi.yaml"
needs_shared = pytest.mark.skipif(not CONTRACT.exists(), reason=f"the contract and its vectors are not in {SHARED}")

# The contract's operations use these, though its enums leave them out.
ALSO = {
    "ErrorCode": ["invocation_not_active", "nudge_queue_full", "pending_input_settled"],
}
# What a reply holds only for a caller that has used it.
EXTENDED = {
    "ExecutionSpec": ["fallback_models", "schema_dialect"],
    **{name: ["approval"] for name in ("BuiltinToolSpec", "CallbackToolSpec", "MCPServerSpec")},
    "HostToolSpec": ["approval", "max_attempts"],
    "StructuredOutputSpec": ["ends_turn"],
    "Invocation": [
        "queued_input",
        "replaced_by",
        "pending_approvals",
        "approvals",
        "parent",
        "waiting_descendants",
        "schedule",
    ],
    "InvocationChange": ["replaced_by"],
    "Session": ["forked_from", "pending_approvals", "chat_id"],
}


@cache
def document():
    loaded = yaml.load(CONTRACT.read_text(), yaml.CSafeLoader)
    for name, more in ALSO.items():
        loaded["components"]["schemas"][name]["enum"] += more
    schemas = loaded["components"]["schemas"]
    for name, members in EXTENDED.items():
        schemas[name]["properties"] |= dict.fromkeys(members, True)
    schemas["ToolSpec"] = {"anyOf": [schemas["ToolSpec"], {"properties": {"mode": {"const": "agent"}}}]}
    return loaded


@cache
def own_document():
    return create_app(Parts(settings())).test_client().get("/openapi.json").json


def _body_schema(described, method, path, status, media_type):
    templates = (
        template
        for template in described["paths"]
        if re.fullmatch(re.sub("{.*?}", ".+" if "_key}" in template else "[^/]+", template), path)
    )
    operation = described["paths"].get(next(templates, None), {}).get(method.lower())
    if operation is None and status < 400 and described is not own_document():  # it is beyond the contract
        return {}
    if operation is None:  # the reply is an error, like any route's 401
        operation, status = described["paths"]["/v1/agents"]["get"], 401
    assert str(status) in operation["responses"], f"{described['info']['title']} has no {status} for {method} {path}"
    response = operation["responses"][str(status)]
    if "$ref" in response:
        response = described["components"]["responses"][response["$ref"].rpartition("/")[2]]
    schema = response["content"][media_type]["schema"] if "content" in response else {}
    return schema["properties"]["data"]["contentSchema"] if "properties" in schema else schema


@cache
def _validator(load, schema):
    schemas = {"components": {"schemas": load()["components"]["schemas"]}}
    return jsonschema_rs.Draft202012Validator(json.loads(schema) | schemas, validate_formats=True)


def check(method, path, status, media_type, body):
    for load in (own_document, document) if CONTRACT.exists() else (own_document,):
        _validator(load, json.dumps(_body_schema(load(), method, path, status, media_type))).validate(body)
