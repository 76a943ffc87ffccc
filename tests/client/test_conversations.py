import base64
import json

import pytest
import turnkeep_client as tk
from anthropic.types import TextBlock, ThinkingBlock, ToolUseBlock
from openai.types.chat import ChatCompletionMessage

from tests.api.test_media import PDF, image
from tests.client.support import MODEL, calls, lookup, lost
from tests.conversations.support import IMAGE, Chat, exchange
from tests.support.api import MODELS, Script

DATA = IMAGE["source"]["data"]


def function(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def outline(client, session_id):
    def brief(block):
        match block["type"]:
            case "tool_use":
                return block["name"], block["input"]
            case "tool_result":
                return "error" if block.get("is_error") else block["content"]
        return block.get("text", block["type"])

    return [(one.role, *map(brief, one.content)) for one in client.list_session_messages(session_id)]


def current(client, turn):
    return [one.text for one in client.list_session_messages(turn.get().session_id, current=True)]


def test_a_turn_is_regenerated_and_edited_with_its_own_tools_and_key(client):
    script = Script(calls("lookup", id="7"), {"say": "Shipped."})
    key = [{"provider": "anthropic", "source": "caller_ephemeral", "credential": {"api_key": "own"}}]
    options = {"agent_key": "shop", "session_key": "s", "tenant_key": "t", "idempotency_key": "k"}
    turn = client.start(script.text, model=MODEL, tools=[lookup], provider_credentials=key, **options)
    turn.answer()
    again = turn.regenerate()
    assert again.answer().text == "Shipped." and turn.get().replaced_by == again.id
    assert {request["key"] for request in script.requests} == {"own"}
    with pytest.raises(ValueError, match="who pays"):
        client.regenerate(again.id)
    edited = again.edit("Never mind.")
    assert edited.answer().text == "ok" and current(client, edited) == ["Never mind.", "ok"]


def test_by_its_id_a_turn_keeps_its_spec_but_for_what_is_given(client):
    old = client.run((script := Script()).text, model=MODEL, instructions="Be brief.", tools=[lookup], agent_key="shop")
    again = client.regenerate(old.invocation.id, model="openai/gpt-5.4")
    assert again.answer().invocation.spec == old.invocation.spec | {"model": {"provider": "openai", "id": "gpt-5.4"}}
    edited = client.edit(again.id, "other", instructions="Be long.").answer()
    assert edited.invocation.spec["instructions"] == "Be long." and len(script.requests) == 2


def test_stop_keeps_what_was_shown_and_the_queue_goes_on(client):
    turn = client.start(Script({"say": "one two", "gate": True}).text, model=MODEL, session_key="s")
    following = client.start(Script().text, model=MODEL, session_key="s", if_active="queue")
    with pytest.raises(tk.TurnInterrupted) as stopped:
        for shown in turn.text():
            assert (shown, turn.stop().stop_reason) == ("one", "interrupted")
    assert stopped.value.messages[-1].text == "one" and following.answer().text == "ok"
    assert client.fork(stopped.value.invocation.session_id).forked_from.through_sequence == 4


OPENAI = [
    {"role": "system", "content": "Be brief."},
    {
        "role": "User",
        "name": "kim",
        "created_at": 1700000000,
        "content": [
            {"type": "text", "text": "Look."},
            {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{DATA[:8]}\r\n{DATA[8:]}"}},
            {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}},
            {"type": "file", "file": {"filename": "a.pdf", "file_data": base64.b64encode(PDF).decode()}},
            {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}},
        ],
    },
    ChatCompletionMessage(
        role="assistant", content=None, tool_calls=[function("a", "find", '{"id": 1}'), function("b", "pay", "")]
    ),
    {"role": "user", "content": "Hello?", "created_at": "2024-05-01 12:00"},
    {"role": "tool", "tool_call_id": "a", "content": "found"},
    {"role": "tool", "tool_call_id": "trimmed away", "content": "x"},
    {"role": "assistant", "content": "", "tool_calls": None},
    {"role": "assistant", "content": None, "function_call": {"name": "old", "arguments": '{"cut'}},
    {"role": "function", "name": "old", "content": "done"},
    {"role": "assistant", "content": None, "refusal": "I cannot."},
]
RESPONSES = [
    {"role": "developer", "content": [{"type": "input_text", "text": "Be brief."}]},
    {"role": "user", "content": [{"type": "input_image", "image_url": f"data:image/png;base64,{DATA}"}]},
    {"type": "reasoning", "id": "rs_1", "summary": []},
    {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "find", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "a", "output": "found"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Here.", "annotations": []}]},
]
ANTHROPIC = [
    {"role": "user", "content": [{"type": "document", "source": {"type": "text", "data": "Notes."}}]},
    {
        "role": "assistant",
        "content": [
            ThinkingBlock(type="thinking", thinking="Hm.", signature="s"),
            TextBlock(type="text", text="One moment."),
            ToolUseBlock(type="tool_use", id="a", name="find", input={"id": 1}),
            {"type": "tool_use", "id": "b", "name": "shoot", "input": {}},
        ],
    },
    {
        "role": "user",
        "content": [
            {
                "type": "tool_result",
                "tool_use_id": "b",
                "content": [{"type": "image", "source": {"type": "base64", **IMAGE["source"]}}],
            },
            {"type": "tool_result", "tool_use_id": "a", "content": "no", "is_error": True},
            {"type": "text", "text": "Go on.", "cache_control": {"type": "ephemeral"}},
        ],
    },
    {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "find", "input": {}}]},
]
GONE = "[An attachment was not kept.]"


@pytest.mark.parametrize(
    ("stored", "kept", "losses"),
    [
        (
            OPENAI,
            [
                ("user", "Look.", "image", GONE, "document"),
                ("assistant", ("find", {"id": 1}), ("pay", {})),
                ("tool", "found", "error"),
                ("user", "Hello?"),
                ("assistant", ("old", {"input": '{"cut'})),
                ("tool", "done"),
                ("assistant", "I cannot."),
            ],
            [0, 1, 1, 1, 2, 3, 5, 6, 7],
        ),
        (
            RESPONSES,
            [("user", "image"), ("assistant", ("find", {})), ("tool", "found"), ("assistant", "Here.")],
            [0, 2],
        ),
        (
            ANTHROPIC,
            [
                ("user", "Notes."),
                ("assistant", "One moment.", ("find", {"id": 1}), ("shoot", {})),
                ("tool", "error", [IMAGE]),
                ("user", "Go on."),
                ("assistant", ("find", {})),
                ("tool", "error"),
            ],
            [1, 3],
        ),
    ],
    ids=["chat", "responses", "anthropic"],
)
def test_a_stored_history_is_kept_as_far_as_it_can_be_and_the_rest_is_named(sync_client, api, stored, kept, losses):
    imported = sync_client.import_messages(stored, agent_key="agent")
    assert outline(sync_client, imported.session_id) == kept and imported.count == len(kept)
    assert [loss.index for loss in imported.losses] == losses
    assert imported.instructions == (None if stored is ANTHROPIC else "Be brief.")
    for provider in MODELS:
        assert Chat(api, {"id": imported.session_id}).sent_next(provider=provider)


def test_a_long_import_goes_on_where_it_broke_off_and_its_last_answer_can_be_regenerated(connect):
    client = connect("sync", max_retries=0)
    turn = [*exchange("question", None)[:1], {"role": "assistant", "tool_calls": [function("call_0", "f", "{}")]}]
    stored = [*turn, {"role": "tool", "tool_call_id": "call_0", "content": "r"}] * 700 + exchange("last", "bad")
    client.wire.faults += [None, None, lost]
    with pytest.raises(tk.Unreachable):
        client.import_messages(stored, session_key="old")
    imported = client.import_messages(stored, session_key="old")
    assert (imported.count, imported.losses) == (2102, [])
    answer = client.regenerate(imported.last_invocation_id, model=MODEL).answer()
    assert [(one.sequence, one.text) for one in answer.messages] == [(2103, "last"), (2104, "ok")]


def test_what_is_past_a_limit_is_split_cut_or_named(sync_client):
    huge = {"type": "image", "source": {"type": "base64", "data": base64.b64encode(image(size=(9000, 1))).decode()}}
    stored = [
        {"role": "user", "content": [IMAGE] * 9 + [huge]},
        {"role": "assistant", "tool_calls": [function("a", "dump", "{}")]},
        {"role": "tool", "tool_call_id": "a", "content": json.dumps(["é"] * 100_000, ensure_ascii=False)},
    ]
    imported = sync_client.import_messages(stored)
    first, second, _, (_, result) = outline(sync_client, imported.session_id)
    assert (first, second) == (("user", *["image"] * 8), ("user", "image", GONE)) and result.startswith('["é", ')
    assert "8000 pixels" in str(imported.losses[0]) and "256 KiB" in str(imported.losses[1])
