"""The operator's file of providers and models."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from models.codec import Json
from models.settings import SettingError, provider_settings


class Tables(NamedTuple):
    providers: dict[str, Json]
    models: dict[tuple[str, str], Json]


def read(path: Path | None) -> Tables:
    text = path.read_text("utf-8-sig") if path else ""
    tables = msgspec.convert(tomllib.loads(text), dict[str, dict[str, Json]])
    providers = {name.lower(): entry for name, entry in tables.pop("providers", {}).items()}
    for entry in providers.values():
        entry |= {member: str(entry[member]).lower() for member in ("protocol", "platform") if member in entry}
    models = {(provider.lower(), name): entry for provider, named in tables.items() for name, entry in named.items()}
    return Tables(providers, models)


def operators() -> Tables:
    with faults_of():
        return read(provider_settings().models_file)


@contextmanager
def faults_of(entry: str = "") -> Iterator[None]:
    """Turns what is wrong with the file, or with one entry, into a line that names it."""
    try:
        yield
    except (OSError, ValueError) as error:
        raise SettingError(f"TURNKEEP_MODELS_FILE: {f'[{entry}]: ' if entry else ''}{error}") from None
