"""Public IDs: a prefix and a UUIDv7."""

import uuid_utils


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid_utils.uuid7()}"


def id_pattern(prefix: str) -> str:
    return f"^{prefix}_" + "[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$"
