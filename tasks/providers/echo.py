"""Provider `echo`: streams its input back, so that turnkeep can be tried with no key."""

import re
import time

from models.domain.blocks import Text
from models.domain.reply import Charge, Reply
from models.domain.usage import Usage
from tasks.providers.draft import Draft
from tasks.providers.prompt import Prompt

SECONDS_A_WORD, MAX_CHARACTERS = 0.03, 1000


def reply(prompt: Prompt, draft: Draft) -> Reply:
    last = next(entry for entry in reversed(prompt.entries) if entry.role == "user")
    said = " ".join(item.text for item in last.items if isinstance(item, Text))
    words = re.findall(r"\s*\S+", f"This is echo, not a model. You said: {said[:MAX_CHARACTERS]}")
    spoken = words[: prompt.max_tokens]
    for word in spoken:
        time.sleep(SECONDS_A_WORD)
        draft.write("text", word)
    charge = Charge("echo", Usage(len(said.split()), len(spoken)))
    return Reply([Text("".join(spoken))], "done" if spoken == words else "length", charge, max_tokens=prompt.max_tokens)
