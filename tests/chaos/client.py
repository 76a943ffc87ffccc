"""Takes one turn from admission to its end, as its plan says, and records all that it is told."""

import asyncio
from datetime import UTC, datetime, timedelta

from tests.chaos.host import Surprise
from tests.chaos.records import Stream
from tests.support.api import unique

# Far beyond any recovery, so that only a turn that is stuck runs out of it.
PATIENCE_SECONDS = 180
TOO_LATE = dict.fromkeys(("cancel", "stop", "abandon"), ("invocation_not_waiting",))
TOO_LATE["claim"] = "invocation_not_waiting", "tool_result_expired"
STUCK = f"the turn or its stream had not ended after {PATIENCE_SECONDS} seconds"


class Client:
    def __init__(self, host, turn, request, receiver):
        self.receiver = receiver
        self.host, self.turn, self.plan, self.request = host, turn, turn.plan, request
        self._answered, self._connection = set(), 0
        self.is_admitted = asyncio.Event()  # or has given up

    async def run(self):
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await self._converse()
        except* TimeoutError:
            self.turn.surprise = STUCK
        except* Surprise as surprises:
            self.turn.surprise = str(surprises.exceptions[0])
        self.is_admitted.set()

    async def _converse(self):
        turn, hang_ups, is_replayed = self.turn, self.plan.hangs_up_at_frames, self.plan.kind == "replay"
        async with asyncio.TaskGroup() as racing:
            for _ in range(3 if is_replayed else 1):
                racing.create_task(self._schedule() if self.plan.kind == "scheduled" else self._admit())
        self.is_admitted.set()
        async with asyncio.TaskGroup() as listening:
            path = f"/v1/invocations/{turn.id}/stream"
            listening.create_task(self.host.follow(path, turn.stream, self._on_turn_frame, hang_ups))
            if self.plan.follows_session:
                path, turn.session_stream = f"/v1/sessions/{turn.acks[0]['session_id']}/transcript/stream", Stream()
                listening.create_task(self.host.follow(path, turn.session_stream, self._on_session_frame, hang_ups))
        if is_replayed:
            await self._admit()

    async def _admit(self):
        ack = await self.host.call("POST", "/v1/invocations", self.request)
        self.turn.acks.append(ack)
        self.turn.statuses.append(ack["status"])

    async def _schedule(self):
        """For a moment from now. It is put again all the while, as by a deployment that repeats itself."""
        at = datetime.now(UTC) + timedelta(seconds=self.plan.acts_at_frame / 10)
        request = {name: value for name, value in self.request.items() if name != "idempotency_key"}
        path, body = f"/v1/schedules/{self.plan.key}", {"at": at.isoformat(), "request": request}
        while not (outcome := (await self.host.call("PUT", path, body))["last_outcome"]):
            await asyncio.sleep(0.4)
        self.turn.firing = outcome
        if outcome["status"] != "admitted":
            raise Surprise(f"its firing was {outcome}")
        turn = await self.host.call("GET", f"/v1/invocations/{outcome['invocation_id']}")
        self.turn.acks.append({"invocation_id": turn["id"], "session_id": turn["session_id"], "deduplicated": False})

    async def _on_session_frame(self, frame, _):
        if frame["type"] == "transcript.update":
            self.turn.session_stream.messages += frame["messages"]
            self.turn.session_stream.changes += frame["invocation_changes"]

    async def _on_turn_frame(self, frame, number):
        if number == self.plan.acts_at_frame:
            await self._act()
        if frame["type"] in ("invocation.update", "stream.resync") or self._connection != self.turn.stream.connections:
            self.turn.preview, self._connection = "", self.turn.stream.connections
        self.turn.preview += frame.get("text", "")
        if frame["type"] == "invocation.update":
            self.turn.stream.messages += frame["new_messages"]
            for call in frame["invocation"].get("pending_approvals", []):
                await self._decide(call["id"])
            calls = frame["invocation"].get("pending_tool_calls", [])
            for call in await self._claim() if calls and self.plan.kind == "claim" else calls:
                await self._answer(call["id"])
            for descendant in frame["invocation"].get("waiting_descendants", []):
                await (self._act() if self.plan.kind == "abandon" else self._answer_descendant(descendant))
        elif frame["type"] == "invocation.result":
            self.turn.stream.result = frame["result"]
            self.turn.statuses.append(frame["result"]["invocation"]["status"])

    async def _act(self):
        if self.plan.kind in ("cancel", "abandon"):
            self.turn.statuses.append((await self._post("cancel"))["status"])
        elif self.plan.kind == "stop":
            self.turn.statuses.append((await self._post("interrupt", {"immediate": True}))["status"])
        elif self.plan.kind == "nudge":
            for text in (f"first nudge of {self.plan.key}.", f"second nudge of {self.plan.key}."):
                nudge = {"content": text, "idempotency_key": text}
                if receipt := await self._post("nudge", nudge, may_refuse=["invocation_not_active"]):
                    self.turn.accepted_nudges[receipt["pending_input_id"]] = text

    async def _decide(self, call_id):
        if call_id not in self.turn.decisions:
            called = (body["nvoken"]["tool_call_id"] for body in self.receiver.accepted["callback", self.plan.key])
            self.turn.early_callbacks += [called_id for called_id in called if called_id == call_id]
            self.turn.decisions[call_id] = approved = (len(self.turn.decisions) + self.plan.acts_at_frame) % 3 > 0
            await self._post("approvals", {"decisions": [{"tool_call_id": call_id, "approved": approved}]})

    async def _claim(self):
        """Two claims race. Of the first leases, some are dropped, as by a worker that dies."""
        claim = {"names": ["lookup"], "invocation_id": self.turn.id, "lease_seconds": 1}
        claims = (
            self.host.call("POST", "/v1/tool-calls/claim", claim | {"idempotency_key": unique()}) for _ in range(2)
        )
        calls = [call for reply in await asyncio.gather(*claims) for call in reply["items"]]
        self.turn.leases += [(call["id"], call["attempt"]) for call in calls]
        return [call for call in calls if call["attempt"] > 1 or self.plan.acts_at_frame % 2]

    async def _answer(self, call_id):
        if call_id in self._answered:
            return
        self._answered.add(call_id)
        result = {"tool_call_id": call_id, "content": f"the host's answer to {call_id}"}
        too_late = TOO_LATE.get(self.plan.kind, ())
        for _ in range(2 if self.plan.kind == "replay" else 1):
            if await self._post("tool-results", {"results": [result]}, may_refuse=too_late):
                self.turn.accepted_results[call_id] = result["content"]

    async def _answer_descendant(self, descendant):
        if results := [{"tool_call_id": call_id, "content": "here"} for call_id in descendant["tool_call_ids"]]:
            path = f"/v1/invocations/{descendant['invocation_id']}/tool-results"
            await self.host.call("POST", path, {"results": results}, may_refuse=["invocation_not_waiting"])

    async def _post(self, action, body=None, **options):
        return await self.host.call("POST", f"/v1/invocations/{self.turn.id}/{action}", body, **options)
