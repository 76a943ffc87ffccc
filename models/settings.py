"""Every setting, read from the environment once."""

import base64
import re
from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import parse_qsl, urlencode, urlsplit

from psycopg2 import ProgrammingError
from psycopg2.extensions import parse_dsn
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FilePath,
    IPvAnyNetwork,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from models import imports

S = TypeVar("S", bound="ProviderSettings")


REDIS_OPTIONS = (
    *("db", "client_name", "socket_timeout", "socket_connect_timeout"),
    *("socket_keepalive", "health_check_interval", "retry_on_timeout"),
)
REDIS_TLS_OPTIONS = ("ssl_cert_reqs", "ssl_check_hostname", "ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


class SettingError(Exception):
    """One line that names a setting and what is wrong with it."""


def _url(*schemes: str, parse: Callable[[str], object] = lambda url: urlsplit(url).port) -> AfterValidator:
    def check(url: str) -> str:
        if not url.startswith(tuple(f"{scheme}://" for scheme in schemes)):
            raise ValueError(f"must start with {' or '.join(f'{scheme}://' for scheme in schemes)}")
        try:
            parse(url)
        except (ValueError, ProgrammingError):  # their messages quote the URL, password and all
            raise ValueError("is not a well-formed URL; percent-encode special characters in a password") from None
        return url

    return AfterValidator(check)


def _libpq_url(url: str) -> None:
    int(parse_dsn(url).get("connect_timeout", 0))


def _redis_options(url: str) -> str:
    """In the spelling that redis-py reads. Hosting platforms also write `ssl_cert_reqs=CERT_NONE`."""
    address, _, query = url.partition("?")
    options = dict(parse_qsl(query))
    for name, value in options.items():
        if name not in REDIS_OPTIONS and not (url.startswith("rediss:") and name in REDIS_TLS_OPTIONS):
            raise ValueError(
                f"takes only {', '.join(REDIS_OPTIONS)} and, with rediss://, {', '.join(REDIS_TLS_OPTIONS)}"
            )
        if name == "ssl_cert_reqs":
            options[name] = value.lower().removeprefix("cert_")
    if not options:
        return address
    url = f"{address}?{urlencode(options)}"
    imports.when_needed("redis.connection").parse_url(url)  # its message names the option whose value is wrong
    return url


def _root_key(text: str) -> bytes:
    try:
        key = base64.b64decode(text.rstrip("=") + "=", altchars=b"-_", validate=True)
    except ValueError:
        key = b""
    if len(key) != 32:
        raise ValueError("must be 32 bytes in URL-safe base64, as `openssl rand -base64 32` prints")
    return key


def _header_safe(key: SecretStr) -> SecretStr:
    if not re.fullmatch("[!-~]+", key.get_secret_value()):
        raise ValueError("must be printable ASCII with no spaces")
    return key


ApiKey = Annotated[SecretStr, AfterValidator(_header_safe)]
Commas = BeforeValidator(lambda text: [part.strip() for part in text.split(",") if part.strip()])
HttpUrl = Annotated[str, _url("http", "https")]
RootKey = Annotated[bytes, BeforeValidator(_root_key)]


class ProviderSettings(BaseSettings):
    """All that it takes to call a model. `turnkeep models check` needs no others."""

    model_config = SettingsConfigDict(
        env_prefix="TURNKEEP_", validate_default=False, hide_input_in_errors=True, allow_inf_nan=False
    )

    anthropic_api_key: ApiKey | None = Field(None, alias="ANTHROPIC_API_KEY")
    anthropic_base_url: HttpUrl = Field("https://api.anthropic.com", alias="ANTHROPIC_BASE_URL")
    anthropic_workspace_id: Annotated[str, Field(pattern=r"^[\w-]+$")] | None = Field(
        None, alias="ANTHROPIC_WORKSPACE_ID"
    )
    openai_api_key: ApiKey | None = Field(None, alias="OPENAI_API_KEY")
    openai_base_url: HttpUrl = Field("https://api.openai.com/v1", alias="OPENAI_BASE_URL")
    google_api_key: ApiKey | None = Field(None, alias="GEMINI_API_KEY")
    google_base_url: HttpUrl = Field("https://generativelanguage.googleapis.com", alias="GEMINI_BASE_URL")
    xai_api_key: ApiKey | None = Field(None, alias="XAI_API_KEY")
    xai_base_url: HttpUrl = Field("https://api.x.ai/v1", alias="XAI_BASE_URL")
    local_api_key: ApiKey | None = None
    local_base_url: HttpUrl | None = None
    echo: bool = False
    models_file: Path | None = None
    provider_tries: PositiveInt = 4
    provider_patience_seconds: PositiveFloat = 120
    provider_backoff_seconds: PositiveFloat = 1
    provider_idle_seconds: PositiveFloat = 300

    @model_validator(mode="before")
    @classmethod
    def _trim(cls, values: dict[str, Any]) -> dict[str, Any]:
        """An env file leaves stray line endings and empty assignments behind."""
        return {name: value.strip() for name, value in values.items() if value.strip()}


class Settings(ProviderSettings):
    database_url: Annotated[str, _url("postgres", "postgresql", parse=_libpq_url)] = Field(
        alias="DATABASE_URL", repr=False
    )
    redis_url: Annotated[str, _url("redis", "rediss"), AfterValidator(_redis_options)] = Field(
        alias="REDIS_URL", repr=False
    )
    secret_key: Annotated[list[RootKey], NoDecode, Commas] = Field(min_length=1, repr=False)

    lease_seconds: float = Field(30, ge=1)
    drain_seconds: PositiveFloat = 120
    worker_turns: PositiveInt = 1000
    worker_prompt_mb: PositiveInt = 256
    database_connections: PositiveInt = 10
    stream_rotate_seconds: PositiveFloat = 55 * 60
    stream_keepalive_seconds: PositiveFloat = 15

    max_timeout_seconds: PositiveInt = 24 * 3600
    max_waiting_seconds: PositiveInt = 30 * 24 * 3600
    max_iterations: PositiveInt = 100
    max_output_tokens: PositiveInt = 1_000_000
    max_cost_usd: Decimal = Field(Decimal(1000), gt=0)
    max_descendants: PositiveInt = 256
    app_requests_per_minute: PositiveInt = 1_200_000
    tenant_requests_per_minute: PositiveInt = 600_000
    user_requests_per_minute: PositiveInt = 120
    app_live_turns: PositiveInt = 1_000_000
    tenant_live_turns: PositiveInt = 500_000
    tenant_schedules: PositiveInt = 250_000

    egress_allow: Annotated[list[IPvAnyNetwork], NoDecode, Commas] = []
    egress_ca_file: FilePath | None = None
    metrics_token: SecretStr | None = None
    flower_password: SecretStr | None = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    @property
    def lease(self) -> timedelta:
        return timedelta(seconds=self.lease_seconds)


def variable(field: str) -> str:
    """The environment variable behind a field of Settings."""
    known = Settings.model_fields.get(field)
    return field if known is None else known.alias or f"TURNKEEP_{field.upper()}"


@cache
def settings() -> Settings:
    return _read(Settings)


@cache
def provider_settings() -> ProviderSettings:
    return _read(ProviderSettings)


def _read(kind: type[S]) -> S:
    try:
        return kind()  # type: ignore[call-arg]
    except ValidationError as error:
        fault = error.errors()[0]
        problem = "is not set" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
        raise SettingError(f"{variable(str(fault['loc'][0]))}: {problem}") from None
