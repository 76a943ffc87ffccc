"""Reads each page in a process of its own, so that none can hold the worker or fill its memory."""

import json

from tasks.tools import children
from tasks.tools.pages import Page, Unreadable

COMMAND = children.command("tasks.tools.pages")


def read(page: Page) -> str:
    head = json.dumps({"url": page.url, "content_type": page.content_type, "is_partial": page.is_partial})
    try:
        answer = children.ask(COMMAND, head.encode() + b"\n" + page.body)
    except children.Exhausted:
        raise Unreadable("The page could not be read within the memory and time that a page may take.") from None
    except OSError:
        raise Unreadable("The worker could not start a process to read the page.") from None
    if "error" in answer:
        raise Unreadable(answer["error"])
    return answer["text"]
