"""A caller of the API that holds every reply and frame to the contract."""

import json
import uuid
from dataclasses import dataclass

import requests

from tests.support import contract
from tests.support.stack import eventually

MODELS = {
    "anthropic": "claude-sonnet-5",
    "openai": "gpt-5.4",
    "google": "gemini-3.5-flash",
    "xai": "grok-4.7",
    "local": "tiny",
}
LOOKUP = {
    "name": "lookup",
    "description": "Look up an order.",
    "mode": "host",
    "input_schema": {"type": "object", "properties": {"id": {"type": "string"}}},
}
ENDED = ("completed", "incomplete", "failed", "cancelled")


def unique():
    return uuid.uuid4().hex


def calling(*names, **step):
    """A step in which the model calls these tools."""
    return {"tools": [{"name": name, "input": {"id": f"o-{index}"}} for index, name in enumerate(names)], **step}


def script_text(**script):
    """Escaped, so that the provider does not take a script inside it for this one."""
    return "@@" + json.dumps(script).replace("@@", r"@\u0040")


class Script:
    """Input that tells the scripted provider what to do, and a view of what it was then sent."""

    provider_url = None

    def __init__(self, *steps, **members):
        self.tag = unique()
        steps = [step | {"gate": self.tag} if step.get("gate") else step for step in steps or [{"say": "ok"}]]
        self.text = script_text(tag=self.tag, steps=steps, **members)

    @property
    def requests(self):
        return requests.get(f"{self.provider_url}/_log/{self.tag}").json()

    @property
    def bodies(self):
        return [request["body"] for request in self.requests]

    def wait_for_requests(self, count=1):
        eventually(lambda: len(self.requests) >= count)

    def open_gate(self):
        requests.post(f"{self.provider_url}/_open/{self.tag}")


def turn_body(input="hello", /, provider="anthropic", model=None, spec=None, **members):
    selection = {"provider": provider, "id": model or MODELS[provider]}
    body = {"agent_key": "agent", "idempotency_key": unique(), "input": getattr(input, "text", input)}
    return body | {"spec": {"model": selection, **(spec or {})}, **members}


@dataclass
class Frame:
    type: str
    id: str | None
    data: dict


class Api:
    def __init__(self, url, key, app=None):
        self.url, self.key, self.app = url, key, app

    def send(self, method, path, body=None, *, headers=None, stream=False, data=None, **query):
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"} | (headers or {})
        data = json.dumps(body) if body is not None else data
        reply = requests.request(
            method, self.url + path, data=data, params=query, headers=headers, stream=stream, timeout=30
        )
        assert reply.headers["X-Request-Id"]
        if reply.headers.get("Content-Type") == "application/json" and reply.content:
            contract.check(method, path, reply.status_code, "application/json", reply.json())
            assert reply.ok or reply.json()["request_id"] == reply.headers["X-Request-Id"]
        return reply

    def expect(self, status, method, path, body=None, /, **options):
        reply = self.send(method, path, body, **options)
        assert reply.status_code == status, reply.text
        return reply.json() if reply.content else None

    def get(self, path, **query):
        return self.expect(200, "GET", path, **query)

    def pages(self, path, **query):
        page = self.get(path, **query)
        rest = self.pages(path, **query | {"cursor": page["next_cursor"]}) if page["has_more"] else []
        return page["items"] + rest

    def admit(self, *arguments, headers=None, **members):
        return self.admit_body(turn_body(*arguments, **members), headers)

    def admit_body(self, body, headers=None):
        return Turn(self, self.expect(202, "POST", "/v1/invocations", body, headers=headers))

    def refused(self, status, *arguments, headers=None, **members):
        return self.expect(status, "POST", "/v1/invocations", turn_body(*arguments, **members), headers=headers)

    def run(self, *arguments, **members):
        return self.admit(*arguments, **members).finish()

    def claim(self, *names, status=200, **members):
        source = {} if "invocation_id" in members else {"agent_key": "agent"}
        reply = self.expect(status, "POST", "/v1/tool-calls/claim", {"names": names or ["lookup"], **source, **members})
        return reply.get("items", reply)

    def extend(self, call, status=200):
        return self.expect(status, "POST", f"/v1/tool-calls/{call['id']}/extend", {"attempt": call["attempt"]})

    def frames(self, path, method="GET", body=None, **options):
        """Connects now; the frames come as they are iterated."""
        reply = self.send(method, path, body, stream=True, **options)
        assert reply.headers["Content-Type"] == "text/event-stream", reply.text
        return self._read_frames(reply, method, path)

    def _read_frames(self, reply, method, path):
        with reply:
            for block in reply.iter_lines(chunk_size=None, delimiter=b"\n\n"):
                fields = dict(line.split(": ", 1) for line in block.decode().split("\n") if line)
                if "data" in fields:
                    frame = Frame(fields["event"], fields.get("id"), json.loads(fields["data"]))
                    assert frame.type == frame.data["type"]
                    contract.check(method, path, reply.status_code, "text/event-stream", frame.data)
                    yield frame


class Turn:
    def __init__(self, api, ack):
        self.api, self.ack, self.id, self.session_id = api, ack, ack["invocation_id"], ack["session_id"]
        self.path, self.session_path = f"/v1/invocations/{self.id}", f"/v1/sessions/{self.session_id}"

    def get(self):
        return self.api.get(self.path)

    def wait_for(self, *statuses):
        def reached():
            now = self.get()
            assert now["status"] in statuses or now["status"] not in ENDED, now
            return now["status"] in statuses and now

        return eventually(reached, 40)

    def finish(self):
        """Waits for the end. The result's members become attributes."""
        self.wait_for(*ENDED)
        vars(self).update(self.api.get(f"{self.path}/result"))
        return self

    @property
    def ending(self):
        invocation = self.invocation
        return invocation["status"], invocation["stop_reason"] or (invocation["error"] or {}).get("code")

    @property
    def roles(self):
        return [message["role"] for message in self.messages]

    @property
    def tool_results(self):
        return [block for message in self.messages if message["role"] == "tool" for block in message["content"]]

    def frames(self, **options):
        return self.api.frames(f"{self.path}/stream", **options)

    def post(self, action, body=None, status=200):
        return self.api.expect(status, "POST", f"{self.path}/{action}", body)

    def pending_calls(self):
        return [call["id"] for call in self.wait_for("waiting")["pending_tool_calls"]]

    def answer(self, *calls, content="shipped", status=202, **more):
        results = [{"tool_call_id": call, "content": content, **more} for call in calls or self.pending_calls()]
        return self.post("tool-results", {"results": results}, status)

    def pending_approvals(self):
        return [call["id"] for call in self.wait_for("waiting")["pending_approvals"]]

    def decide(self, *calls, approved=True, status=202, **more):
        decisions = [{"tool_call_id": call, "approved": approved, **more} for call in calls or self.pending_approvals()]
        return self.post("approvals", {"decisions": decisions}, status)

    def nudge(self, content, status=202, **more):
        return self.post("nudge", {"content": content, **more}, status)

    def then(self, *arguments, **members):
        """Runs the Session's next turn, and returns the request that the provider accepted for it."""
        script = Script()
        following = self.api.run(script, *arguments, session_id=self.session_id, **members)
        assert following.ending == ("completed", "end_turn"), script.requests
        return script.bodies[-1]


def until(frames, kind):
    """The frames up to and including the first of this kind."""
    taken = []
    for frame in frames:
        taken.append(frame)
        if frame.type == kind:
            return taken
    raise AssertionError(f"the stream ended without {kind}: {taken}")


def previewed(frames):
    """The text that a client would be showing after these frames."""
    text = ""
    for frame in frames:
        text = "" if frame.type == "stream.resync" else text + frame.data.get("text", "")
    return text
