"""Provider `echo`: streams its input back, so that turnkeep can be tried with no key."""

import re
import time

from models.decide import Reply
from models.usage import Usage
from tasks.providers.prompt import OnText, Prompt

SECONDS_A_WORD, MAX_CHARACTERS = 0.03, 1000


def call(prompt: Prompt, on_text: OnText) -> Reply:
    last = next(entry for entry in reversed(prompt.entries) if entry.role == "user")
    said = " ".join(block["text"] for block in last.blocks if block["type"] == "text")
    words = re.findall(r"\s*\S+", f"This is echo, not a model. You said: {said[:MAX_CHARACTERS]}")
    spoken = words[: prompt.max_tokens]
    for word in spoken:
        time.sleep(SECONDS_A_WORD)
        on_text(0, word, False)
    usage = Usage(len(said.split()), len(spoken))
    return Reply([{"type": "text", "text": "".join(spoken)}], "done" if spoken == words else "length", usage, "echo")
