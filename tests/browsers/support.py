"""A browser, as far as HTTP goes, and npm projects installed outside the tree."""

import json
import shutil
import subprocess

from tests.support.api import LOOKUP, Api, turn_body, unique
from tests.support.stack import ROOT

PAY = LOOKUP | {"name": "pay", "approval": "required"}
SPEC = turn_body(spec={"instructions": "PRIVATE", "tools": [LOOKUP, PAY, LOOKUP | {"name": "locate"}]})["spec"]


def mint(api, status=201, **members):
    return api.expect(
        status, "POST", "/v1/client-tokens", {"agent_key": "agent", "user_key": "ann", "spec": SPEC} | members
    )


def said(words, id=None, *parts):
    return {
        "id": id or unique(),
        "role": "user",
        "parts": [*parts, {"type": "text", "text": getattr(words, "text", words)}],
    }


def chunks_of(reply):
    assert reply.ok, reply.text
    with reply:
        for line in reply.iter_lines(chunk_size=None, delimiter=b"\n"):
            if line.startswith(b"data: {"):
                yield json.loads(line.removeprefix(b"data: "))


class Browser(Api):
    def __init__(self, api, **members):
        super().__init__(api.url, mint(api, **members)["token"])

    def post(self, *messages, chat="c", **members):
        return self.send("POST", "/v1/ui/ai-sdk", {"id": chat, "messages": messages, **members}, stream=True)

    def chat(self, *messages, **members):
        return list(chunks_of(self.post(*messages, **members)))

    def messages(self, chat="c"):
        return self.get(f"/v1/ui/ai-sdk/{chat}/messages")["messages"]

    def texts(self):
        return ["".join(part.get("text", "") for part in message["parts"]) for message in self.messages()]


def installed(project, directory):
    """A copy, beside a copy of the helper."""
    for path in (project, "client/js"):
        shutil.copytree(ROOT / path, directory / path, ignore=shutil.ignore_patterns("node_modules", "dist"))
    subprocess.run(["npm", "ci", "--no-audit", "--no-fund", "--loglevel=error"], cwd=directory / project, check=True)
    return directory / project
