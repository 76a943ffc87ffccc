"""What the submit tool does with an object."""

from models.codec import digest, encode
from models.domain.blocks import ToolUse
from models.domain.spec import Spec
from models.domain.turns import OutputProvenance, Progress

Faults = dict[str, list[str]]  # of each input that was checked, by the ID of its call

MAX_BYTES = 256 * 1024
UNSATISFIED = {
    "missing": "The model did not submit a structured result.",
    "invalid": "The model's structured result did not match the schema.",
    "oversized": "The model's structured result was larger than 256 KiB.",
}


def submit(progress: Progress, call: ToolUse, spec: Spec, faults: list[str]) -> tuple[str, bool]:
    """Keeps the first valid object. Returns what to tell the model, and whether it is good news."""
    assert spec.structured_output
    what_next = "" if spec.ends_on_output else " Give your final reply."
    if progress.output is not None:
        return f"A result was already accepted, and it stands.{what_next}", False
    if len(encode(call.input)) > MAX_BYTES:
        progress.output_fault = "oversized"
        return "The result is larger than 256 KiB. Submit a smaller one.", False
    if faults:
        progress.output_fault = "invalid"
        return "The result does not match the schema. Correct it and submit it again.\n" + "\n".join(faults), False
    progress.output = call.input
    progress.output_provenance = OutputProvenance("tool_call", call.id, digest(spec.structured_output.schema))
    return f"Accepted.{what_next}", True
