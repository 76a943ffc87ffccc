"""A turn's input, with its media checked and set apart."""

from models.codec import Json
from models.domain.blocks import InputBlock, Medium, Text
from models.domain.media_headers import MIB, BadMedium, describe
from models.errors import invalid

MAX_BLOCKS, MAX_TOTAL_BYTES = 8, 16 * MIB


def separate(given: str | list[Json], path: str) -> tuple[list[InputBlock], dict[str, str]]:
    """Returns a user's message as it is stored, and the base64 of each medium by its digest."""
    if isinstance(given, str):
        return [Text(given)], {}
    if sum(block["type"] != "text" for block in given) > MAX_BLOCKS:
        raise invalid(path, f"holds more than {MAX_BLOCKS} images and documents")
    stored: list[InputBlock] = []
    data = {}
    for index, block in enumerate(given):
        if block["type"] == "text":
            stored.append(Text(block["text"]))
            continue
        source = block["source"]
        try:
            medium = describe(source["media_type"], source["data"], block.get("title"))
        except BadMedium as problem:
            raise invalid(f"{path}/{index}/source/data", str(problem)) from None
        stored.append(medium)
        data[medium.digest] = source["data"]
    if sum(block.bytes for block in stored if isinstance(block, Medium)) > MAX_TOTAL_BYTES:
        raise invalid(path, "holds more than 16 MiB of images and documents")
    return stored, data
