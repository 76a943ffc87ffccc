"""Which of a Session's images and documents go into one request: the newest that the model and its provider take."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from msgspec import structs

from models.domain.blocks import Text
from models.domain.media_headers import MAX_SIDE_PIXELS, longest_side
from tasks.providers.conversation import Answer, Attachment, Entry, Item

MAX_BYTES = 20 << 20  # as base64, within the 32 MB that Anthropic takes in one request
MAX_COUNT = 100
# Anthropic takes more than so many images only if none has a longer side than so many pixels.
FEW_IMAGES, SMALL_SIDE_PIXELS = 20, 2000


@dataclass
class Room:
    """What one request still has room for. It is offered attachments from the newest to the oldest."""

    media_types: Collection[str]  # that the user may attach
    result_media_types: Collection[str]  # that a tool may return
    load: Callable[[str], str]
    crowds_must_be_small: bool = False
    bytes: int = MAX_BYTES
    count: int = 0
    images: int = 0
    has_large_image: bool = False

    def fill(self, entry: Entry) -> Entry:
        """The entry with the data of what fits, and a note in place of the rest."""
        items = [self._item(item) for item in reversed(entry.items)]
        return Entry(entry.role, items[::-1], entry.sequence, entry.tokens)

    def _item(self, item: Item) -> Item:
        if isinstance(item, Attachment):
            return self._take(item, self.media_types)
        if isinstance(item, Answer) and not isinstance(item.content, str):
            # Anthropic takes only text in an error.
            media_types = () if item.is_error else self.result_media_types
            parts = [part if isinstance(part, Text) else self._take(part, media_types) for part in item.content[::-1]]
            return structs.replace(item, content=parts[::-1])
        return item

    def _take(self, attachment: Attachment, media_types: Collection[str]) -> Attachment | Text:
        if attachment.media_type not in media_types or attachment.size > self.bytes or self.count == MAX_COUNT:
            return attachment.note
        is_crowd = self.crowds_must_be_small and attachment.is_image and self.images >= FEW_IMAGES
        if is_crowd and self.has_large_image:
            return attachment.note
        data = self.load(attachment.digest) if attachment.digest else attachment.data
        if attachment.is_image:
            side = longest_side(data)
            if side > (SMALL_SIDE_PIXELS if is_crowd else MAX_SIDE_PIXELS):
                return attachment.note
            self.images += 1
            self.has_large_image |= side > SMALL_SIDE_PIXELS
        self.bytes -= attachment.size
        self.count += 1
        return structs.replace(attachment, data=data)
