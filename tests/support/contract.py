"""Checks replies and frames against the API contract, where a copy of it lies beside the project."""

import re
from functools import cache

import jsonschema_rs
import pytest
import yaml

from tests.support.stack import ROOT

SHARED = ROOT.parent / "shared"
CONTRACT = SHARED / "contract/openapi.yaml"
needs_shared = pytest.mark.skipif(not CONTRACT.exists(), reason=f"the contract and its vectors are not in {SHARED}")

# The contract's operations use these, though its enums leave them out.
ALSO = {
    "ErrorCode": ["invocation_not_active", "nudge_queue_full", "pending_input_settled"],
}


@cache
def document():
    loaded = yaml.load(CONTRACT.read_text(), yaml.CSafeLoader)
    for name, more in ALSO.items():
        loaded["components"]["schemas"][name]["enum"] += more
    return loaded


@cache
def _validator(reference):
    schemas = {"components": {"schemas": document()["components"]["schemas"]}}
    return jsonschema_rs.Draft202012Validator({"$ref": reference, **schemas}, validate_formats=True)


def check(method, path, status, media_type, body):
    if not CONTRACT.exists():
        return None
    templates = (template for template in document()["paths"] if re.fullmatch(re.sub("{.*?}", "[^/]+", template), path))
    operation = document()["paths"].get(next(templates, None), {}).get(method.lower())
    if operation is None:
        return _validator("#/components/schemas/ErrorResponse").validate(body)
    assert str(status) in operation["responses"], f"the contract has no {status} for {method} {path}: {body}"
    response = operation["responses"][str(status)]
    if "$ref" in response:
        response = document()["components"]["responses"][response["$ref"].rpartition("/")[2]]
    if "content" in response:
        _validator(response["content"][media_type]["schema"]["$ref"]).validate(body)
