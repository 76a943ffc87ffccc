"""The words of a model's reasoning, as they were previewed. Signatures and encrypted reasoning are not among them."""

from collections.abc import Sequence

from models.domain.blocks import Block, Native


def thoughts(content: Sequence[Block]) -> dict[int, str]:
    """By the index of their block."""
    natives = {index: block for index, block in enumerate(content) if isinstance(block, Native)}
    noted = {index: block.thought for index, block in natives.items() if block.thought}
    return noted or {index: words for index, block in natives.items() if (words := _in_providers_form(block))}


def _in_providers_form(block: Native) -> str | None:
    match block.natives:
        case [{"thinking": str(words)} | {"reasoning_content": str(words)} | {"reasoning": str(words)}]:
            return words
        case [{"type": "reasoning", "summary": list(parts)}]:
            return "".join(str(part.get("text", "")) for part in parts if isinstance(part, dict))
    return None
