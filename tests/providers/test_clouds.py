"""Bedrock, Vertex and Azure, through their SDKs and credential chains."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from unittest import mock

import anthropic
import pytest
from msgspec import structs

from models import catalog
from models.domain.blocks import Text
from models.domain.routes import Key
from models.domain.spec import ModelSelection, Sampling, Spec
from models.settings import SettingError
from tasks.providers.account import Account
from tasks.providers.adapters import request_for
from tasks.providers.clients import Clients
from tasks.providers.clouds import bedrock, vertex
from tasks.providers.conversation import Entry
from tasks.providers.failures import Cause, ProviderError
from tasks.providers.prompt import Prompt
from tasks.runtime import running
from tests.support.api import LOOKUP, Script, calling
from tests.support.clouds import AWS_SECRET, AWS_SESSION, CLIENT_SECRET, MODELS, OWN_KEY, as_json, frame, running_clouds
from tests.support.environment import only_settings
from tests.support.models import call
from tests.support.stack import ROOT

slow = pytest.mark.infrastructure


@pytest.fixture
def clouds(base_settings, authority, tmp_path):
    ours = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "AZURE_", "GOOGLE_"))}
    with running_clouds(authority) as clouds, mock.patch.dict(os.environ, ours, clear=True):
        clouds.variables = clouds.settings(tmp_path, authority)
        with only_settings(ours | clouds.variables):
            yield clouds


def prompt_for(provider, key="", is_operators=True, **spec):
    model, entries = MODELS[provider][0], [Entry("user", [Text(Script({"say": "two words"}).text)], 1)]
    account = Account(provider, Key(key), is_operators)
    return Prompt(account, Spec(ModelSelection(provider, model), **spec), catalog.find(provider, model), entries)


def failure(prompt):
    with pytest.raises(ProviderError) as raised:
        call(prompt)
    return raised.value


@pytest.mark.parametrize("provider", MODELS)
def test_the_operators_chain_makes_the_call_and_the_body_is_the_one_rebuilt(clouds, provider):
    prompt = prompt_for(provider)
    assert [block.text for block in call(prompt).content] == ["two words"]
    [(headers, body)] = clouds.calls
    assert body == request_for(prompt).encoded
    assert headers["content-type"] == "application/json" and not headers.keys() & {"x-api-key", "api-key"}


@pytest.mark.parametrize("provider", MODELS)
def test_anothers_key_goes_alone(clouds, provider):
    ambient = ["AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_AD_TOKEN"]
    os.environ.update(dict.fromkeys(ambient, "platform-secret"), ANTHROPIC_CUSTOM_HEADERS="X-Team: platform-team")
    call(prompt_for(provider, OWN_KEY, is_operators=False))
    assert failure(prompt_for(provider, "", is_operators=False)).cause is Cause.KEY
    [(headers, _)] = clouds.calls
    assert not clouds.tokens and not re.search("platform-|made-up-aws", json.dumps(headers))


@pytest.mark.parametrize(("token", "scheme"), [(OWN_KEY, "Bearer"), ("", "AWS4-HMAC-SHA256")])
def test_the_operators_bedrock_token_comes_before_signing(clouds, token, scheme):
    os.environ["AWS_BEARER_TOKEN_BEDROCK"] = token
    call(prompt_for("aws"))
    assert clouds.calls[0][0]["authorization"].split()[0] == scheme


@pytest.mark.parametrize("provider", ["aws", "gcp_claude"])
def test_a_temperature_and_a_beta_reach_claude(clouds, provider):
    prompt = prompt_for(provider, sampling=Sampling(temperature=0.5))
    call(replace(prompt, model=structs.replace(prompt.model, binds_thinking=True)))
    headers, body = clouds.calls[0][0], json.loads(clouds.calls[0][1])
    [beta] = body["anthropic_beta"] if provider == "aws" else [headers["anthropic-beta"]]
    assert beta.startswith("thinking-binding") and body["temperature"] == 0.5


@pytest.mark.parametrize("provider", ["gcp_gemini", "az_responses"])
@pytest.mark.parametrize(("seconds", "tokens"), [(3600, 1), (5, 2)])
def test_a_token_is_kept_until_it_expires(clouds, provider, seconds, tokens):
    clouds.token_seconds = seconds
    with running(clients := Clients()):
        call(prompt_for(provider), clients)
        call(prompt_for(provider), clients)
    assert len(clouds.tokens) == tokens


@pytest.mark.parametrize(
    ("provider", "variable"),
    [
        ("aws", "AWS_ACCESS_KEY_ID"),
        ("gcp_claude", "GOOGLE_APPLICATION_CREDENTIALS"),
        ("az_chat", "AZURE_CLIENT_SECRET"),
    ],
)
def test_a_chain_with_no_credentials_is_a_fault_of_configuration(clouds, provider, variable, tmp_path):
    del os.environ[variable]
    os.environ.setdefault("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "none"))
    assert failure(prompt_for(provider)).kind == "configuration"
    assert not clouds.calls


@pytest.mark.parametrize("provider", ["gcp_claude", "az_claude"])
@pytest.mark.parametrize(
    ("status", "kind"), [(400, "configuration"), pytest.param(503, "upstream_unavailable", marks=slow)]
)
def test_a_token_service_that_refuses_differs_from_one_that_fails(clouds, provider, status, kind):
    clouds.token_status = status
    assert failure(prompt_for(provider)).kind == kind


@pytest.mark.parametrize("provider", ["aws", "gcp_claude", pytest.param("az_claude", marks=slow)])
def test_a_token_service_that_cannot_be_reached_is_an_outage(clouds, provider, tmp_path):
    nowhere, account = "https://127.0.0.1:1", tmp_path / "google.json"
    account.write_text(account.read_text().replace(clouds.url, nowhere))
    del os.environ["AWS_ACCESS_KEY_ID"]
    role = {"AWS_ROLE_ARN": "arn:aws:iam::111111111111:role/turns", "AWS_WEB_IDENTITY_TOKEN_FILE": str(account)}
    os.environ.update(role, AWS_ENDPOINT_URL=nowhere, AZURE_AUTHORITY_HOST=nowhere)
    assert failure(prompt_for(provider)).cause is Cause.OUTAGE


def test_a_refused_signature_does_not_quote_the_session_token(clouds):
    os.environ["AWS_SECRET_ACCESS_KEY"] = "another-secret"
    error = failure(prompt_for("aws"))
    assert (error.kind, error.complaint.type) == ("configuration", "InvalidSignatureException")
    assert error.complaint.message.endswith("token:<key>") and AWS_SESSION not in error.complaint.words


@pytest.mark.parametrize(
    ("status", "kind", "message", "cause"),
    [
        (400, "ValidationException", "Input is too long for requested model.", Cause.TOO_LONG),
        (400, "ValidationException", "The provided model identifier is invalid.", Cause.MODEL),
        (400, "ServiceQuotaExceededException", "Over quota.", Cause.THROTTLED),
        (429, "ThrottlingException", "Too many tokens, please wait before trying again.", Cause.THROTTLED),
        (424, "ModelStreamErrorException", "Try again.", Cause.OUTAGE),
        (408, "ModelTimeoutException", "Too slow.", Cause.UNREACHABLE),
        (503, "ServiceUnavailableException", "Busy.", Cause.OUTAGE),
    ],
)
def test_bedrocks_errors_mean_the_same_in_a_stream_and_out_of_one(clouds, status, kind, message, cause):
    refusal = as_json(status, {"message": message}, **{"x-amzn-errortype": f"{kind}:ns", "x-amzn-requestid": "r1"})
    exception = frame({"message": message}, message_type="exception", exception_type=kind[0].lower() + kind[1:])
    for clouds.answer in (refusal, (200, {"x-amzn-requestid": "r1"}, exception)):
        error = failure(prompt_for("aws"))
        assert (error.cause, error.complaint.message, error.complaint.request_id) == (cause, message, "r1")
        assert error.complaint.type.lower() == kind.lower()


def test_a_damaged_frame_is_unreadable_and_half_a_frame_is_cut_off(clouds):
    whole = frame({"message": "Busy."}, message_type="exception", exception_type="throttlingException")
    for stream, cause in [(whole.replace(b"Busy", b"Easy"), Cause.UNREADABLE), (whole[:-9], Cause.CUT_OFF)]:
        clouds.answer = 200, {}, stream
        assert failure(prompt_for("aws")).cause is cause


@pytest.mark.parametrize("region", ["global", "us", "eu", "europe-west1"])
def test_the_default_addresses_are_the_sdks(clouds, region):
    endpoint = structs.replace(catalog.installed()["gcp_claude"], region=region)
    assert f"{vertex.base_url(endpoint)}/" == anthropic.AnthropicVertex(region=region, access_token="k").base_url
    sdks = anthropic.AnthropicBedrock(aws_region=region, api_key="k").base_url
    assert bedrock.base_url(endpoint) == str(sdks).rstrip("/")


def test_a_missing_extra_is_named(clouds):
    with mock.patch.dict(sys.modules, boto3=None), pytest.raises(SettingError, match=r"providers.aws.*\[bedrock\]"):
        catalog.installed()


@slow
def test_rebuilding_requests_imports_no_sdk(clouds):
    code = "import sys, tasks.providers.adapters, models.catalog as c; c.installed(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split())
    assert not loaded & {"anthropic", "openai", "botocore", "google.auth", "azure.identity"}


@slow
def test_a_worker_runs_a_turn_with_a_tool_on_each_cloud_and_logs_no_secret(clouds, own_stack):
    stack = own_stack("serve", "worker", **clouds.variables, TURNKEEP_LOG_LEVEL="debug")
    for provider, (model, _) in MODELS.items():
        script = Script(calling("lookup"), {"say": "shipped"})
        turn = stack.api.admit(script, provider=provider, model=model, spec={"tools": [LOOKUP]})
        turn.answer()
        assert turn.finish().ending == ("completed", "end_turn"), provider
        assert turn.roles == ["user", "assistant", "tool", "assistant"]
    assert len(clouds.tokens) == len(MODELS) - 1  # Bedrock signs instead
    written = stack.log("worker").read_text() + stack.dump()
    assert not [secret for secret in (AWS_SECRET, AWS_SESSION, CLIENT_SECRET, *clouds.tokens) if secret in written]
