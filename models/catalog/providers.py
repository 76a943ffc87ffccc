"""The providers: for each name, a protocol, an endpoint and the operator's credentials."""

import os
import re
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from models.catalog import models_file
from models.codec import Json
from models.settings import provider_settings, variable

Protocol = Literal["anthropic", "responses", "gemini", "chat", "echo"]
Platform = Literal["bedrock", "vertex", "azure"]

# Those that settings describe. `local` and `echo` are installed only on request.
BUILT_IN: dict[str, Protocol] = {
    "anthropic": "anthropic",
    "openai": "responses",
    "google": "gemini",
    "xai": "responses",
    "local": "chat",
    "echo": "echo",
}
PROTOCOLS_ON: dict[Platform, tuple[Protocol, ...]] = {
    "bedrock": ("anthropic",),
    "vertex": ("anthropic", "gemini"),
    "azure": ("anthropic", "responses", "chat"),
}
LIBRARY_OF: dict[Platform, str] = {"bedrock": "boto3", "vertex": "google.auth", "azure": "azure.identity"}
NAME, HEADER_NAME, PRINTABLE = r"[a-z][a-z0-9_]{0,63}", r"[!#$%&'*+.^_`|~0-9A-Za-z-]+", r"[!-~]([ -~]*[!-~])?"
Word = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.:-]+\Z")]


class Provider(Struct, frozen=True, forbid_unknown_fields=True):
    protocol: Protocol
    base_url: str | None = None  # on Bedrock and Vertex, the region's by default
    api_key_env: Word | None = None
    headers: dict[str, str] = {}
    max_concurrent_calls: Annotated[int, Meta(ge=1)] | None = None
    platform: Platform | None = None
    region: Word | None = None
    project: Word | None = None

    def __post_init__(self) -> None:
        """No message quotes a value, which may be a secret."""
        if self.platform and self.protocol not in PROTOCOLS_ON[self.platform]:
            raise ValueError(f"on {self.platform}, protocol must be {' or '.join(PROTOCOLS_ON[self.platform])}")
        is_regional = self.platform in ("bedrock", "vertex")
        if bool(self.region) != is_regional:
            raise ValueError("region is required on bedrock and vertex, and allowed nowhere else")
        if bool(self.project) != (self.platform == "vertex"):
            raise ValueError("project is required on vertex, and allowed nowhere else")
        if not (self.base_url or is_regional or self.protocol == "echo"):
            raise ValueError("base_url is required")
        if self.base_url and not _is_http_url(self.base_url):
            raise ValueError("base_url must be an http:// or https:// URL")
        if self.api_key_env and not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", self.api_key_env):
            raise ValueError("api_key_env must be the name of an environment variable, and not the key")
        for name, value in self.headers.items():
            if not (re.fullmatch(HEADER_NAME, name) and re.fullmatch(PRINTABLE, value)):
                raise ValueError("headers must have valid names, and values in printable ASCII")
        if self.platform and not _is_installed(LIBRARY_OF[self.platform]):
            raise ValueError(f"{self.platform} needs an extra: install turnkeep[{self.platform}]")

    @property
    def api_key(self) -> str:
        """The operator's. Empty if it is not set, or if none is needed."""
        name = self.api_key_env or ""
        return (os.environ.get(name) or os.environ.get(name.lower(), "")).strip()  # in either case, as other settings


def _is_installed(module: str) -> bool:
    with suppress(ModuleNotFoundError):  # of its parent
        return find_spec(module) is not None
    return False


def _is_http_url(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and " " not in url
    return False


def _from_settings() -> dict[str, Json]:
    given, rows = provider_settings(), dict[str, Json]()
    for name, protocol in BUILT_IN.items():
        if base_url := getattr(given, f"{name}_base_url", None):
            has_key = name != "local" or given.local_api_key
            key = {"api_key_env": variable(f"{name}_api_key")} if has_key else {}
            rows[name] = {"protocol": protocol, "base_url": base_url, **key}
    return rows | ({"echo": {"protocol": "echo"}} if given.echo else {})


@cache
def installed() -> dict[str, Provider]:
    """Those of the settings, with the operator's file laid over them member by member."""
    rows, found = _from_settings(), {}
    for name, entry in models_file.operators().providers.items():
        rows[name] = rows.get(name, {}) | entry
    for name, row in rows.items():
        with models_file.faults_of(f"providers.{name}"):
            if not re.fullmatch(NAME, name) or name == "providers":
                raise ValueError("a name has up to 64 letters, digits and `_`, and begins with a letter")
            found[name] = provider = msgspec.convert(row, Provider)
            if provider.api_key and not re.fullmatch("[!-~]+", provider.api_key):
                raise ValueError(f"{provider.api_key_env} must be printable ASCII with no spaces")
    return found
