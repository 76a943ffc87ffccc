"""A Session's metadata."""

from models.errors import invalid
from models.rules.change import Change

MAX_METADATA_KEYS = 16


def patch_metadata(change: Change, patch: dict[str, str | None]) -> None:
    session = change.session
    merged = {key: value for key, value in {**(session.metadata or {}), **patch}.items() if value is not None}
    if len(merged) > MAX_METADATA_KEYS:
        raise invalid("/metadata", f"would leave the Session with more than {MAX_METADATA_KEYS} keys")
    if merged != (session.metadata or {}):
        session.metadata, session.updated_at = merged or None, change.now
