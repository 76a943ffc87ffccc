"""What every protocol shares: finding the step, logging the request, failing and pacing as scripted."""

import asyncio
import hashlib
import json
import re
import time
from collections import Counter, defaultdict
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import orjson
from aiohttp import web

LOG = defaultdict(list)
GATES = defaultdict(asyncio.Event)
ATTEMPTS, STEPS_TAKEN = Counter(), Counter()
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
    headers = {"request-id": "req_scripted"} | ({"retry-after": "1"} if status == 429 else {})
    return web.json_response(body, status=status, headers=headers)


def as_stream(events):
    return b"".join(b"data: %s\n\n" % (one if isinstance(one, str) else json.dumps(one)).encode() for one in events)


def presented_keys(headers):
    bearer = headers.get("authorization", "").removeprefix("Bearer ")
    return set(filter(None, [bearer, headers.get("x-api-key"), headers.get("x-goog-api-key")]))


class Exchange:
    """One request, and the step that answers it."""

    def __init__(self, request, body, turns, fault, *, may_call_tools):
        script, index = find_script(turns)
        self.request, self.body, self.failure, self.record = request, body, None, {}
        self.input_tokens, tag = request.content_length // 4, script.get("tag")
        if self.input_tokens > script.get("window", self.input_tokens):
            fault = f"prompt is too long: {self.input_tokens} tokens > {script['window']} maximum"
        self.fault, self.keys = fault, presented_keys(request.headers) - {script.get("stray_key")}
        if "summary" in script and not body.get("tools"):
            index, step = "summary", script["summary"]
        else:
            if "summary" in script:
                index = STEPS_TAKEN[tag]
                STEPS_TAKEN[tag] += not fault
            step = script["steps"][min(index, len(script["steps"]) - 1)]
        is_hindered = step.get("tools") and not may_call_tools and not step.get("insist")
        self.step = {"say": "no tools left"} if is_hindered else step
        self.output_tokens = self.step.get("out", self.step.get("deltas", 10))
        if script.get("numbered"):
            self.output_tokens = len(LOG[tag]) + 1
        if tag:
            self.record = {
                "step": index,
                "at": time.time(),
                "key": min(self.keys, default=None),
                "headers": {name.lower(): value for name, value in request.headers.items()},
                "port": request.transport.get_extra_info("peername")[1],
                "body": body,
                "refused": fault,
            }
            LOG[tag].append(self.record)
            self.failure = dict(enumerate(step.get("fail", []))).get(ATTEMPTS[tag, index])
            ATTEMPTS[tag, index] += 1

    @property
    def ready_response(self):
        """A refusal, or a stream that the step gives whole."""
        step, failure = self.step, self.failure
        if len(self.keys) != 1:
            return refusal(401, "exactly one credential is required")
        if self.fault:
            return refusal(400, self.fault)
        if "refuse" in step and re.search(step["refuse"][0], json.dumps(self.body)):
            return web.json_response(step["refuse"][2], status=step["refuse"][1])
        if isinstance(failure, int):
            return refusal(failure, "scripted failure RAW-PROVIDER-TEXT")
        if isinstance(failure, list):
            return refusal(*failure)
        if isinstance(failure, dict):
            return web.json_response(failure["body"], status=failure["status"], headers=failure.get("headers"))
        if "events" in step or "file" in step:
            stream = as_stream(step["events"]) if "events" in step else Path(step["file"]).read_bytes()
            return web.Response(body=stream, content_type=step.get("content_type", "text/event-stream"))
        return None

    @property
    def has_text(self):
        return "say" in self.step or "deltas" in self.step

    def calls(self):
        """Each call's name and its arguments as JSON text."""
        for tool in self.step.get("tools", []):
            given = tool["input"] or ""
            text = given if isinstance(given, str) else json.dumps(given)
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
            if self.failure == "reset":
                self.request.transport.abort()
            if self.failure:
                raise CutOff
            if "gate" in step:
                await GATES[step["gate"]].wait()
            if step.get("gap_ms"):
                await asyncio.sleep(step["gap_ms"] / 1000)

    @asynccontextmanager
    async def streaming(self):
        self.response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        self.record["was_accepted"] = True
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
