"""What the submit tool does with an object."""

from itertools import islice

from models.codec import Json, digest, encode, pointer
from models.domain import schema_subset
from models.domain.blocks import ToolUse
from models.domain.turns import OutputProvenance, Progress

MAX_BYTES = 256 * 1024
UNSATISFIED = {
    "missing": "The model did not submit a structured result.",
    "invalid": "The model's structured result did not match the schema.",
    "oversized": "The model's structured result was larger than 256 KiB.",
}


def submit(progress: Progress, call: ToolUse, schema: Json) -> tuple[str, bool]:
    """Keeps the first valid object. Returns what to tell the model, and whether it is good news."""
    if progress.output is not None:
        return "A result was already accepted, and it stands. Give your final reply.", False
    if len(encode(call.input)) > MAX_BYTES:
        progress.output_fault = "oversized"
        return "The result is larger than 256 KiB. Submit a smaller one.", False
    if faults := list(islice(schema_subset.validator(schema).iter_errors(call.input), 10)):
        progress.output_fault = "invalid"
        lines = (f"- {pointer(*fault.instance_path) or '/'}: {fault.message[-300:]}" for fault in faults)
        return "The result does not match the schema. Correct it and submit it again.\n" + "\n".join(lines), False
    progress.output = call.input
    progress.output_provenance = OutputProvenance("tool_call", call.id, digest(schema))
    return "Accepted. Give your final reply.", True
