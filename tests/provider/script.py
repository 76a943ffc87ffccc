"""What every protocol shares: finding the step, logging the request, failing and pacing as scripted."""

import asyncio
import hashlib
import json
import re
import time
from collections import Counter, defaultdict
from contextlib import asynccontextmanager, suppress

import orjson
from aiohttp import web

LOG = defaultdict(list)
GATES = defaultdict(asyncio.Event)
ATTEMPTS = Counter()
DEFAULT = {"steps": [{"say": "ok"}]}


class CutOff(Exception):
    pass


def signature(thinking):
    return hashlib.sha256(thinking.encode()).hexdigest()


def blocks(message):
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def find_script(turns):
    """`turns` is (role, texts), oldest first. Returns the script and the index of its step."""
    replies, previous = 0, None
    for role, texts in reversed(turns):
        replies += role == "assistant" and previous != "assistant"
        previous = role
        for text in reversed(texts if role == "user" else []):
            if "@@{" in text:
                with suppress(ValueError):
                    return json.JSONDecoder().raw_decode(text, text.rindex("@@{") + 2)[0], replies
    return DEFAULT, 0


def refusal(status, message):
    kind = {400: "invalid_request_error", 429: "rate_limit_error", 529: "overloaded_error"}.get(status, "api_error")
    body = {"type": "error", "error": {"type": kind, "message": message}}
    return web.json_response(body, status=status, headers={"retry-after": "1"} if status == 429 else {})


class Exchange:
    """One request, and the step that answers it."""

    def __init__(self, request, body, turns, fault, *, may_call_tools):
        script, index = find_script(turns)
        self.request, self.fault, self.failure, self.record = request, fault, None, {}
        self.step = step = script["steps"][min(index, len(script["steps"]) - 1)]
        if step.get("tools") and not may_call_tools and not step.get("insist"):
            self.step = {"say": "no tools left"}
        self.input_tokens = request.content_length // 4
        self.output_tokens = self.step.get("out", self.step.get("deltas", 10))
        if tag := script.get("tag"):
            headers = request.headers
            key = headers.get("x-api-key") or headers.get("x-goog-api-key") or headers.get("authorization", "")[7:]
            self.record = {"step": index, "at": time.time(), "key": key, "body": body, "refused": fault}
            LOG[tag].append(self.record)
            self.failure = dict(enumerate(step.get("fail", []))).get(ATTEMPTS[tag, index])
            ATTEMPTS[tag, index] += 1

    @property
    def refusal(self):
        if self.fault:
            return refusal(400, self.fault)
        if isinstance(self.failure, int):
            return refusal(self.failure, "scripted failure RAW-PROVIDER-TEXT")
        return refusal(*self.failure) if isinstance(self.failure, list) else None

    @property
    def has_text(self):
        return "say" in self.step or "deltas" in self.step

    def calls(self):
        """Each call's name and its arguments as JSON text."""
        for tool in self.step.get("tools", []):
            text = json.dumps(tool["input"]) if tool["input"] else ""
            yield tool["name"], text[: len(text) // 2] if self.step.get("cut_json") else text

    async def pieces(self):
        step = self.step
        await asyncio.sleep(step.get("ttft_ms", 0) / 1000)
        for word in [*re.findall(r"\s*\S+|\s+", step.get("say", "")), *[None] * step.get("deltas", 0)]:
            yield word or f"{time.time_ns() // 1000} "
            if self.failure == "overloaded":
                await self.send({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})
            if self.failure == "stall":
                await asyncio.Event().wait()
            if self.failure:
                raise CutOff
            if "gate" in step:
                await GATES[step["gate"]].wait()
            if step.get("gap_ms"):
                await asyncio.sleep(step["gap_ms"] / 1000)

    @asynccontextmanager
    async def streaming(self):
        self.response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await self.response.prepare(self.request)
        try:
            with suppress(CutOff):
                yield
                self.record["finished_at"] = time.time()
            await self.response.write_eof()
        except (asyncio.CancelledError, ConnectionError):
            self.record["hung_up_at"] = time.time()
            raise

    async def send(self, event):
        try:
            data = orjson.dumps(event)
        except TypeError:  # half a surrogate pair, or a big integer
            data = json.dumps(event).encode()
        name = b"event: %s\n" % event["type"].encode() if "type" in event else b""
        await self.response.write(b"%sdata: %s\n\n" % (name, data))
