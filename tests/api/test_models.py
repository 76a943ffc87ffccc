from decimal import Decimal

import pytest

from models import catalog
from models.catalog import prices
from models.catalog.prices import Prices
from models.domain.usage import Usage
from models.settings import SettingError
from tests.support.api import LOOKUP, Script, calling
from tests.support.environment import only_settings


def test_the_catalog_prices_and_sizes_every_hosted_model(api):
    models = api.get("/v1/models")["items"]
    assert {model["provider"] for model in models} == {"anthropic", "openai", "google", "xai", "echo"}
    assert all(model["pricing"]["status"] == "priced" and model["context_window_tokens"] for model in models)
    opus = api.get("/v1/models/anthropic/claude-opus-4-8")
    assert opus in api.get("/v1/models", provider="anthropic")["items"]
    assert [opus["pricing"][rate] for rate in ("input", "output", "cache_read", "cache_write")] == [
        "5",
        "25",
        "0.5",
        "6.25",
    ]


def test_an_uncataloged_model_has_only_a_price_status(api):
    described = api.get("/v1/models/openai/experimental%2Fmod%C3%A8l")
    assert (described["id"], described["pricing"]["status"]) == ("experimental/modèl", "unpriced")
    assert described.keys() == {"provider", "id", "cataloged", "pricing"}


def test_an_etag_saves_the_body(api):
    etag = {"If-None-Match": api.send("GET", "/v1/models").headers["ETag"]}
    api.expect(304, "GET", "/v1/models", headers=etag)
    api.expect(200, "GET", "/v1/models", headers=etag, provider="xai")


def test_cache_writes_are_priced_apart():
    rates = Prices(Decimal(3), Decimal(15), cache_write=Decimal("3.75"))
    assert prices.priced(Usage(3, 550, cache_creation_input_tokens=12_304), rates).cost == Decimal("0.054399")


def test_a_long_prompt_takes_the_higher_tier():
    rates = catalog.find("openai", "gpt-5.4").prices
    assert [prices.priced(Usage(count, 0), rates).cost for count in (200_000, 400_000)] == [Decimal("0.5"), 2]


def test_daily_usage_counts_turns_and_calls(api):
    usage = {"input_tokens": 100, "cache_read_input_tokens": 1000}
    turn = api.admit(Script(calling("lookup", usage=usage), {"say": "ok", "usage": usage}), spec={"tools": [LOOKUP]})
    turn.answer()
    assert turn.finish().invocation["usage"]["estimated_cost"]["total"] == 0.001
    api.run(provider="local")
    claude, local = api.get("/v1/usage/daily")["items"]
    counted = (
        "invocations",
        "model_calls",
        "input_tokens",
        "output_tokens",
        "cache_read_input_tokens",
        "estimated_cost",
    )
    assert [claude[name] for name in counted] == [1, 2, 200, 20, 2000, 0.001]
    assert (local["model"], local["estimated_cost"]) == ("tiny", 0)
    assert api.get("/v1/usage/daily", end_date="2026-01-30") == {
        "start_date": "2026-01-01",
        "end_date": "2026-01-30",
        "items": [],
    }


@pytest.fixture
def models_file(tmp_path, base_settings):
    def read(text):
        (tmp_path / "models.toml").write_bytes(text)
        with only_settings(base_settings | {"TURNKEEP_MODELS_FILE": str(tmp_path / "models.toml")}):
            return catalog.cataloged()

    return read


OWN = """[local."tiny"]
temperature = true
prices = { input = 0.1, output = "0.2" }

[providers.Own]
protocol = "Chat"
base_url = "http://127.0.0.1:1"

[own.m]

[Anthropic."claude-opus-4-8"]
deprecated = true"""


@pytest.mark.parametrize("saved", [OWN, "\ufeff" + OWN.replace("\n", "\r\n") + "\r\n"])
def test_an_operator_adds_and_overrides_models(models_file, saved):
    entries = models_file(saved.encode())
    assert ("own", "m") in entries
    assert entries["local", "tiny"].prices == Prices(Decimal("0.1"), Decimal("0.2"))
    assert entries["anthropic", "claude-opus-4-8"].deprecated and entries["anthropic", "claude-opus-4-8"].web_search


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b'[local."m"]\ntemprature = true', "temprature"),
        (b'[locale."m"]', "provider must be one of"),
        (b'[local."m"]\nprices = { input = -1, output = 1 }', "zero or more"),
        (b'[providers.p]\nprotocol = "grpc"', r"\[providers.p\].*protocol"),
        (b'[providers.p]\nprotocol = "chat"', r"\[providers.p\]: base_url is required"),
        (b'[providers.p]\nprotocol = "chat"\nbase_url = "localhost:8000"', "http://"),
        (b'[providers.p]\nprotocol = "chat"\nplatform = "bedrock"', "protocol must be anthropic"),
        (b'[providers.p]\nprotocol = "anthropic"\nplatform = "bedrock"', "region is required"),
        (b'[providers.openai]\napi_key_env = "sk-proj-abc"', "and not the key"),
        (b'[providers.openai]\napi_key = "x"', "unknown field `api_key`"),
        (b'[providers.open-router]\nprotocol = "echo"', "a name has"),
        (b'[local.m]\nlike = "openai/none"', r'\[local."m"\]: like must name'),
        (b"[local", "line 1|end of document"),
        (OWN.encode("utf-16"), "utf-8"),
    ],
)
def test_a_bad_models_file_gets_its_cause(models_file, text, cause):
    with pytest.raises(SettingError, match=f"TURNKEEP_MODELS_FILE.*({cause})"):
        models_file(text)
