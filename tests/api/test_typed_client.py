"""A client generated from the OpenAPI document runs a turn, and reads it as typed values."""

import subprocess

import pytest

pytestmark = [pytest.mark.infrastructure, pytest.mark.timeout(300)]

WITH_GENERATOR = ["uv", "run", "-q", "--no-project", "--isolated", "--with", "openapi-python-client==0.29.1"]
PROGRAM = """
import sys
from datetime import datetime

from generated import AuthenticatedClient, models as m
from generated.api.invocations import create_invocation, get_invocation_result

client = AuthenticatedClient(sys.argv[1], token=sys.argv[2])
spec = m.ExecutionSpec(model=m.ModelChoice(provider="anthropic", id="claude-sonnet-5"))
words = m.TextBlock(type_=m.TextBlockType.TEXT, text="hello")
body = m.CreateInvocation(agent_key="a", idempotency_key="k", input_=[words], spec=spec)
turn = create_invocation.sync(client=client, body=body)
while not (result := get_invocation_result.sync(turn.invocation_id, client=client)).invocation.ended_at:
    pass
assert isinstance(result.invocation.ended_at, datetime) and result.invocation.spec == spec
assert isinstance(result.messages[-1].content[0], m.TextContent) and result.invocation.usage.output_tokens
body.input_ = "another"
assert create_invocation.sync(client=client, body=body).code is m.ErrorCode.IDEMPOTENCY_CONFLICT
"""


def test_a_generated_client_runs_a_turn(api, tmp_path):
    generate = ["generate", "--url", f"{api.url}/openapi.json", "--output-path", "generated", "--meta", "none"]
    for command in (
        ["openapi-python-client", *generate, "--fail-on-warning"],
        ["python", "-c", PROGRAM, api.url, api.key],
    ):
        done = subprocess.run([*WITH_GENERATOR, *command], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
