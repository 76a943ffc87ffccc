"""What servers send that the textbook does not."""

import json

import pytest

from tasks.providers import clients, draft
from tasks.providers.chat_completions import reading
from tasks.providers.failures import Cause
from tests.support.api import Script
from tests.support.models import ask, call, calls_of, prompt_for

A, B = '{"city": "A"}', '{"city": "B"}'
BOTH = [["f", {"city": "A"}], ["f", {"city": "B"}]]


def chunk(finish_reason=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish_reason}]}


def fragment(arguments, name=None, **identity):
    return chunk(tool_calls=[{**identity, "function": {"name": name, "arguments": arguments}}])


def chat(*events):
    return ask("local", events=[*events, "[DONE]"])


@pytest.mark.parametrize(
    ("fragments", "calls"),
    [
        ([fragment(A, "f", index=0, id="a"), fragment(B, "f", index=0, id="b")], BOTH),
        ([fragment(A, "f", index=0, id="a"), fragment(A, "f", index=0, id="b")], BOTH[:1] * 2),
        ([fragment(A, "f", index=0), fragment(B, "f", index=0)], BOTH),
        ([fragment(A, "f", index=0, id="a"), fragment(B, "f", index=1, id="a")], BOTH),
        ([fragment(A, "f"), fragment(B, "f")], BOTH),
        ([fragment(A[:4], "f", id="a"), fragment(B[:4], "f", id="b"), fragment(A[4:], id="a"), fragment(B[4:])], BOTH),
        ([fragment("", "f", index=0), fragment("", "f", index=1), fragment(B, index=1), fragment(A, index=0)], BOTH),
        ([fragment(A[:4], "f", index=0, id="a"), fragment(A[4:], "", index=0, id="")], BOTH[:1]),
        ([fragment(A[:4], "f", index=0, id="a"), fragment(A[4:], index=0, id="b")], BOTH[:1]),
        ([fragment(A[:4], "f", index=0, id="a"), fragment(A[4:], "f", index=0, id="a")], BOTH[:1]),
        ([fragment(A[:4], "f", index=0, id="a"), fragment(A[4:], index=1, id="a")], BOTH[:1]),
        ([fragment(A, "f", index=0, id="a"), fragment(A, "f", index=0, id="a")], BOTH[:1]),
        ([fragment(A[:4], index=0, id="a"), fragment(A[4:], "f", index=0)], BOTH[:1]),
        ([fragment("{}", "f", index=0, id="a"), fragment(A, index=0)], BOTH[:1]),
        ([fragment({"city": "A"}, "f", index=0)], BOTH[:1]),
        ([fragment(json.dumps(A), "f", index=0)], BOTH[:1]),
        ([fragment(None, "f", index=0), fragment("null", "g", index=1)], [["f", {}], ["g", {}]]),
        ([fragment('{"text": "two\nlines"}', "f", index=0)], [["f", {"text": "two\nlines"}]]),
    ],
    ids=range(18),
)
def test_calls_are_put_together_however_their_fragments_are_labelled(fragments, calls):
    reply = chat(*fragments, chunk("tool_calls"))
    assert calls_of(reply) == calls and not any(call.unreadable_input for call in reply.calls)


@pytest.mark.parametrize(
    ("reason", "outcome"),
    [
        (None, "done"),
        ("eos", "done"),
        ("model_length", "length"),
        ("abort", Cause.OUTAGE),
        ("error", Cause.OUTAGE),
        ("content_filter", Cause.REFUSAL),
        ("SAFETY", Cause.REFUSAL),
    ],
)
def test_each_finish_reason_has_its_meaning(reason, outcome):
    reply = chat(chunk(content="words"), chunk(reason))
    assert getattr(reply, "stop", None) == outcome or reply.cause is outcome


def test_a_stream_with_no_ending_at_all_was_cut_off():
    assert ask("local", events=[chunk(content="half")]).cause is Cause.CUT_OFF


def test_a_server_may_answer_in_one_piece_or_mislabel_its_stream(tmp_path):
    whole = {"choices": [{"message": {"content": "whole"}, "finish_reason": "stop"}]}
    (path := tmp_path / "reply").write_text(json.dumps(whole, indent=2))
    assert ask("local", file=str(path), content_type="application/json").text == "whole"
    path.write_bytes(b"\xef\xbb\xbf: hello\r\n\r\ndata:" + json.dumps(chunk("stop", content="a")).encode() + b"\r\n")
    assert ask("local", file=str(path), content_type="text/plain").text == "a"
    assert ask("local", file=str(path), content_type="text/html").cause is Cause.UNREADABLE


def test_reasoning_is_kept_in_the_member_that_it_came_in():
    detail = {"type": "reasoning.text", "index": 0}
    pieces = [chunk(reasoning=word, reasoning_details=[detail | {"text": word}]) for word in ("I ", "think")]
    reply = chat(*pieces, chunk(reasoning_details=[detail | {"signature": "S"}]), chunk("stop", content="So."))
    details = [detail | {"text": "I think", "signature": "S"}]
    assert reply.content[0].local == {"reasoning": "I think", "reasoning_details": details}


def test_reasoning_that_only_the_total_counts_is_output():
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 40}
    assert chat(chunk("stop", content="a"), {"usage": usage}).charge.usage.output_tokens == 30


def gemini(reason, *parts):
    candidate = {"content": {"parts": list(parts)}, "finishReason": reason}
    return ask("google", events=[{"candidates": [candidate], "usageMetadata": {"promptTokenCount": 3}}])


def test_gemini_endings():
    assert gemini("CONTINUATION", {"text": "so far"}).stop == "length"
    refusal = gemini("PROHIBITED_CONTENT", {"functionCall": {"name": "f"}})
    assert (refusal.cause, refusal.charge.usage.input_tokens) == (Cause.REFUSAL, 3)
    assert ask("google", events=[{"promptFeedback": {"blockReason": "OTHER"}}]).cause is Cause.REFUSAL


def responses(*output, ending="completed"):
    return ask("openai", events=[{"type": f"response.{ending}", "response": {"output": list(output)}}])


def test_responses_refusals_and_unfinished_calls():
    assert responses({"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}).cause is Cause.REFUSAL
    cut = responses(
        {"type": "function_call", "name": "f", "arguments": "", "status": "incomplete"}, ending="incomplete"
    )
    assert (cut.stop, cut.calls) == ("length", [])


@pytest.mark.parametrize("provider", ["anthropic", "openai", "google", "local"])
@pytest.mark.parametrize("event", ["not json", "[1]", {"type": "message_start", "message": 1, "choices": 1}])
def test_an_event_of_the_wrong_shape_is_unreadable(provider, event):
    given = event if isinstance(event, str) else event | {"candidates": 1, "object": "response", "usage": 1}
    assert ask(provider, events=[given]).cause is Cause.UNREADABLE


def test_a_bug_of_ours_is_not_blamed_on_the_provider(monkeypatch):
    monkeypatch.setattr(reading, "_usage", lambda counts: counts["mistake"])
    with pytest.raises(TypeError):
        call(prompt_for("local", Script()))


@pytest.mark.parametrize(("module", "limit"), [(draft, "MAX_CHARACTERS"), (clients, "MAX_STREAM_BYTES")])
def test_a_reply_has_a_size_limit(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 10_000)
    assert ask("anthropic", deltas=5000).cause is Cause.TOO_LARGE


def test_arguments_of_more_values_than_a_model_could_write_are_not_parsed():
    part = draft.Draft().begin("tool_call", "f")
    [block] = draft.tool_use(part, json.dumps({"a": [0] * 300_000}), was_cut=False)
    assert block.input == {} and block.unreadable_input
