"""A tool as a provider is offered it: under a name, and with a schema, that every protocol takes."""

import re
import zlib
from functools import lru_cache
from typing import NamedTuple

from msgspec import Raw, structs

from models.codec import decode, dumps, encode
from models.domain.blocks import ToolUse
from models.domain.pacing import breathe
from models.domain.tools import Tool
from tasks.providers.schemas import renamed, tidy

MAX_NAME = 64
ANY_OBJECT = Raw(b'{"type":"object","properties":{},"additionalProperties":true}')


class Offer(NamedTuple):
    tool: Tool
    name: str
    description: str
    schema: Raw
    true_names: dict[str, str]  # of the properties that had to be renamed

    def restore(self, call: ToolUse) -> ToolUse:
        """A call to this offer, as a call to its tool."""
        arguments = {self.true_names.get(name, name): value for name, value in call.input.items()}
        return structs.replace(call, name=self.tool.name, input=arguments)


def offer(tool: Tool, provider: str, *, is_loose: bool) -> Offer:
    breathe()
    name = tool_name(tool.name, provider)
    if is_loose:
        description = f"{tool.description}\n\nIts arguments must match this JSON Schema: {dumps(tool.input_schema)}"
        return Offer(tool, name, description, ANY_OBJECT, {})
    schema, true_names, note = _adapted(encode(tool.input_schema), provider == "anthropic")
    return Offer(tool, name, f"{tool.description}\n\n{note}" if note else tool.description, schema, true_names)


def tool_name(name: str, provider: str) -> str:
    """Also for the history, where a model may have called a tool by any name at all."""
    if provider == "google" and not re.match("[A-Za-z_]", name):
        return fitted(f"_{name}", "A-Za-z0-9_-", is_changed=True)
    return fitted(name, "A-Za-z0-9_-")


def fitted(name: str, alphabet: str, *, is_changed: bool = False) -> str:
    """The name itself if it will do. Otherwise one like it, with a checksum so that no two become the same."""
    if not is_changed and re.fullmatch(f"[{alphabet}]{{1,{MAX_NAME}}}", name):
        return name
    checksum = f"_{zlib.crc32(name.encode()):08x}"
    return re.sub(f"[^{alphabet}]", "_", name[: MAX_NAME - len(checksum)]) + checksum


@lru_cache(maxsize=1024)
def _adapted(encoded: bytes, has_rule_for_names: bool) -> tuple[Raw, dict[str, str], str]:
    """Hosts send the same tools on every turn, so each schema is gone through once."""
    schema, note = tidy(decode(encoded))
    true_names = {}
    if has_rule_for_names:
        new_names = {name: fitted(name, "A-Za-z0-9_.-") for name in schema["properties"]}
        true_names = {new: name for name, new in new_names.items() if new != name}
        schema = renamed(schema, {name: new for new, name in true_names.items()})
    return Raw(encode(schema)), true_names, note
