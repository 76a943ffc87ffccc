"""Requests about tool calls: their results, their approvals and their leases."""

from typing import Any, NamedTuple

from marshmallow import ValidationError, fields, post_load, validates_schema

from app.schemas.fields import TOOL_NAME, Flag, Items, Number, Strict, Whole, between, identifier, key, text
from models.codec import Json, deeper_than, encode
from models.domain.blocks import ToolResult
from models.domain.host_calls import Terms
from models.domain.turns import Decision
from models.rules.tool_calls import MAX_RESULT_BYTES, MAX_RESULT_DEPTH

MAX_REASON_CHARACTERS = 2048


def bounded_result(value: Any) -> None:
    if deeper_than(value, MAX_RESULT_DEPTH):
        raise ValidationError(f"is nested more than {MAX_RESULT_DEPTH} deep")
    if len(encode(value)) > MAX_RESULT_BYTES:
        raise ValidationError("is larger than 256 KiB")


def _each_call_once(body: Json, name: str) -> list[Json]:
    named = [item["tool_call_id"] for item in body[name]]
    for index, call_id in enumerate(named):
        if call_id in named[:index]:
            raise ValidationError({name: {index: {"tool_call_id": ["is named twice"]}}})
    return body[name]


class SubmittedResult(Strict):
    tool_call_id = identifier("tcal", required=True)
    content = fields.Raw(required=True, allow_none=True, validate=bounded_result)
    is_error = Flag(load_default=False)


class SubmitToolResults(Strict):
    results = Items(SubmittedResult, 1, 32, required=True)

    @post_load
    def _as_list(self, body: Json, **_: Any) -> list[ToolResult]:
        results = _each_call_once(body, "results")
        return [ToolResult(result["tool_call_id"], result["content"], result["is_error"]) for result in results]


class SubmittedDecision(Strict):
    tool_call_id = identifier("tcal", required=True)
    approved = Flag(required=True)
    reason = text(MAX_REASON_CHARACTERS)
    decided_by = text(255)


class SubmitApprovals(Strict):
    decisions = Items(SubmittedDecision, 1, 32, required=True)

    @post_load
    def _as_list(self, body: Json, **_: Any) -> list[Decision]:
        return [Decision(**decision) for decision in _each_call_once(body, "decisions")]


class ClaimRequest(NamedTuple):
    names: tuple[str, ...]
    agent_key: str | None
    invocation_id: str | None
    wait_seconds: float
    terms: Terms


class ClaimToolCalls(Strict):
    names = Items(text(64, TOOL_NAME), 1, 128, required=True)
    agent_key = key()
    invocation_id = identifier("invk")
    limit = Whole(validate=between(1, 100))
    lease_seconds = Whole(validate=between(1, 3600))
    wait_seconds = Number(validate=between(0, 30))
    idempotency_key = key(metadata={"description": "A retry under it also gets the calls that the first try leased."})

    @validates_schema
    def _one_way_to_calls(self, body: Json, **_: Any) -> None:
        if ("agent_key" in body) == ("invocation_id" in body):
            raise ValidationError("must have one of agent_key and invocation_id")

    @post_load
    def _as_record(self, body: Json, **_: Any) -> ClaimRequest:
        names, wait = tuple(sorted(set(body.pop("names")))), body.pop("wait_seconds", 0)
        return ClaimRequest(names, body.pop("agent_key", None), body.pop("invocation_id", None), wait, Terms(**body))


class ExtendToolCall(Strict):
    attempt = Whole(required=True, validate=between(1, 1000))
