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

from tests.browsers.support import Browser, said
from tests.schedules import support as schedules
from tests.support import contract
from tests.support.api import LOOKUP, MODELS, Script, calling

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 8))  # for each operation
# It would dial whatever URL is generated for it.
DIALS_OUT = "/v1/mcp/list-tools"
ORDER = ["post", "put", "patch", "get", "delete"]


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


@pytest.fixture
def known(admin):
    """For a path's parameters, so that a request gets further than a 404."""
    turn = admin.admit(Script(calling("lookup")), spec={"tools": [LOOKUP]})
    erasure = admin.expect(202, "POST", "/v1/erasures", {"idempotency_key": "e", "tenant_key": "gone"})
    schedules.put(admin, "nightly")
    return {name: value for name, value in turn.ack.items() if name.endswith("_id")} | {
        "tool_call_id": turn.pending_calls()[0],
        "erasure_id": erasure["id"],
        "schedule_key": "nightly",
        "provider": "openai",
        "model_id": MODELS["openai"],
        "number": 1,
        "chat_id": "c",
    }


def test_generated_requests_get_no_5xx_and_no_undocumented_reply(admin, known, document):
    schema, browser, let_in = schemathesis.openapi.from_dict(document), Browser(admin), set()
    browser.chat(said("hello"))

    def check(case, use_known_ids):
        if use_known_ids:
            case.path_parameters = {name: known.get(name, value) for name, value in case.path_parameters.items()}
        drop_addresses(case.body)
        if isinstance(case.body, dict) and isinstance(case.body.get("wait_seconds"), int | float):
            case.body["wait_seconds"] = min(case.body["wait_seconds"], 0.01)
        if case.path.endswith("/stream") and not case.path.startswith("/v1/ui"):  # which would wait for the turn
            admin.send("POST", f"/v1/invocations/{known['invocation_id']}/cancel")
        key = browser.key if case.path.startswith("/v1/ui") else admin.key
        reply = case.call_and_validate(base_url=admin.url, headers={"Authorization": f"Bearer {key}"}, checks=CHECKS)
        if reply.status_code not in (401, 403):
            let_in.add((case.method.lower(), case.path))

    tried = [(method, path) for method, path, _ in operations(document) if path != DIALS_OUT]
    for method, path in sorted(tried, key=lambda named: (named[1] == "/v1/erasures", ORDER.index(named[0]), named)):
        cases = st.one_of(schema[path][method].as_strategy(mode) for mode in modes(schema[path][method]))
        settings(max_examples=EXAMPLES)(given(cases, st.booleans())(check))()
    assert let_in == set(tried)


def drop_addresses(value):
    """At any depth, for the reason of DIALS_OUT."""
    for name in ("mcp_servers", "notify", "callback") if isinstance(value, dict) else ():
        value.pop(name, None)
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        drop_addresses(inner)


def modes(operation):
    return list(GenerationMode) if list(operation.iter_parameters()) or operation.body else [GenerationMode.POSITIVE]
