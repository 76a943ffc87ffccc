"""What the tests of conversations share."""

import base64
import hashlib
import json

from tests.api.test_media import image
from tests.support.api import Script, unique, until

PIXELS = image()
IMAGE = {"type": "image", "source": {"media_type": "image/png", "data": base64.b64encode(PIXELS).decode()}}
DIGEST = f"sha256:{hashlib.sha256(PIXELS).hexdigest()}"


def text(words):
    return {"type": "text", "text": words}


def exchange(question, answer):
    return [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]


def call(name, call_id="call_0", **input):
    return {"role": "assistant", "content": [{"type": "tool_use", "id": call_id, "name": name, "input": input}]}


def result(content, call_id="call_0"):
    return {"role": "tool", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": content}]}


class Chat:
    """One Session."""

    def __init__(self, api, session=None, **naming):
        self.api, self.session = (
            api,
            session or api.expect(201, "POST", "/v1/sessions", {"agent_key": "agent", **naming}),
        )
        self.id, self.path = self.session["id"], f"/v1/sessions/{self.session['id']}"

    @classmethod
    def of(cls, turn):
        return cls(turn.api, turn.api.get(turn.session_path))

    def admit(self, *arguments, **members):
        return self.api.admit(*arguments, session_id=self.id, **members)

    def run(self, *arguments, **members):
        return self.admit(*arguments, **members).finish()

    def queue(self, *arguments, **members):
        return self.admit(*arguments, if_active="queue", **members)

    def speaking(self, words="one two three", **members):
        """A turn that has said its first word, and says no more until its script's gate is opened."""
        turn = self.admit(script := Script({"say": words, "gate": True}, {"say": "ok"}), **members)
        turn.stream = turn.frames()
        turn.seen = until(turn.stream, "output_text.delta")
        return turn, script

    def add(self, messages, status=201, key=None):
        body = {"idempotency_key": key or unique(), "messages": messages}
        return self.api.expect(status, "POST", f"{self.path}/messages", body)

    def fork(self, **members):
        return Chat(self.api, self.try_fork(201, **members))

    def try_fork(self, status, **members):
        return self.api.expect(status, "POST", f"{self.path}/fork", {"idempotency_key": unique(), **members})

    def erase(self):
        self.api.expect(204, "DELETE", self.path)

    def messages(self, **query):
        return self.api.pages(f"{self.path}/messages", **query)

    def texts(self, **query):
        return ["".join(block.get("text", "") for block in one["content"]) for one in self.messages(**query)]

    def changes(self):
        frames = self.api.frames(f"{self.path}/transcript/stream")
        return [change for frame in frames for change in frame.data.get("invocation_changes", ())]

    def sent_next(self, **members):
        """What the provider is sent for the Session's next turn, as JSON text."""
        turn = self.run(script := Script(), **members)
        assert turn.ending == ("completed", "end_turn"), script.requests
        return json.dumps(script.bodies[-1])
