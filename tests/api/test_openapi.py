import os

import pytest
import requests
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support import contract

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 8))  # for each operation
# It would dial whatever URL is generated for it.
DIALS_OUT = "/v1/mcp/list-tools"


@pytest.fixture(scope="module")
def document(stack):
    return requests.get(f"{stack.url()}/openapi.json").json()


def operations(document):
    return {
        (method, path, operation["operationId"].lower())
        for path, item in document["paths"].items()
        for method, operation in item.items()
        if method != "parameters"
    }


@contract.needs_shared
def test_the_document_has_the_contracts_operations(document):
    assert operations(document) >= operations(contract.document())


def test_generated_requests_get_no_5xx_and_no_undocumented_reply(api, document):
    schema, turn = schemathesis.openapi.from_dict(document), api.run()
    known = {name: value for name, value in turn.ack.items() if name.endswith("_id")}

    def check(case, use_known_ids):
        if use_known_ids:
            case.path_parameters = {name: known.get(name, value) for name, value in case.path_parameters.items()}
        drop_mcp_servers(case.body)
        if isinstance(case.body, dict) and isinstance(case.body.get("wait_seconds"), int | float):
            case.body["wait_seconds"] = min(case.body["wait_seconds"], 0.01)
        case.call_and_validate(base_url=api.url, headers={"Authorization": f"Bearer {api.key}"}, checks=CHECKS)

    for method, path, _ in sorted(operations(document), key=lambda named: (named[0] == "delete", named)):
        if path != DIALS_OUT:
            cases = st.one_of(schema[path][method].as_strategy(mode) for mode in modes(schema[path][method]))
            settings(max_examples=EXAMPLES)(given(cases, st.booleans())(check))()


def drop_mcp_servers(value):
    """At any depth, for the reason of DIALS_OUT. The App has no signing key for other calls."""
    if isinstance(value, dict):
        value.pop("mcp_servers", None)
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        drop_mcp_servers(inner)


def modes(operation):
    return list(GenerationMode) if list(operation.iter_parameters()) or operation.body else [GenerationMode.POSITIVE]
