"""Adding messages with no model call."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.conversations.support import DIGEST, IMAGE, Chat, call, exchange, result, text
from tests.support.api import MODELS, Script

ASKED = {"role": "user", "content": "Where is it?"}
OLD = [
    {"role": "assistant", "content": "Welcome.", "created_at": "2024-05-01T12:00:00+02:00"},
    {"role": "user", "content": [text("Where is this? \x00"), IMAGE]},
    call("orders.find it", id=2**70),
    result({"status": "shipped"}),
    call("orders.find it"),
    result(None),
    {"role": "assistant", "content": "It has shipped."},
    {"role": "assistant", "content": [text("A person adds this.")]},
    {"role": "user", "content": " "},
]


@pytest.fixture
def chat(api):
    return Chat(api)


def test_the_messages_belong_to_a_completed_turn_that_cost_nothing(api, chat):
    added = chat.add(OLD)["messages"]
    assert added == chat.messages() and added[0]["created_at"] == "2024-05-01T10:00:00Z"
    assert added[1]["content"][1]["digest"] == DIGEST and added[2]["content"][0]["input"] == {"id": 2**70}
    assert added[2]["content"][0]["id"] == added[3]["content"][0]["tool_use_id"] != added[4]["content"][0]["id"]
    assert [one["sequence"] for one in added if one.get("phase") == "final_answer"] == [1, 8]
    read = api.get(f"/v1/invocations/{added[0]['invocation_id']}/result")
    assert (read["invocation"]["status"], read["invocation"]["usage"], read["messages"]) == ("completed", None, added)
    assert [change["status"] for change in chat.changes()] == ["completed"] and not api.get("/v1/usage/daily")["items"]
    assert api.expect(200, "POST", f"/v1/invocations/{added[0]['invocation_id']}/interrupt") == read["invocation"]


@pytest.mark.parametrize("provider", MODELS)
def test_every_provider_takes_an_imported_history(chat, provider):
    chat.add(OLD)
    sent = chat.sent_next(provider=provider)
    assert sent.index("The conversation begins") < sent.index("Welcome.") < sent.index("shipped")
    assert "\\n\\nA person adds this." in sent


def test_a_refused_input_does_not_take_the_imported_history_with_it(chat):
    chat.add(exchange("old question", "old answer"))
    assert chat.run(Script({"say": "x", "fail": [400]})).ending[0] == "failed"
    assert "old answer" in chat.sent_next()


def test_a_retry_adds_nothing_and_a_key_is_the_sessions_own(api, chat):
    with ThreadPoolExecutor() as pool:
        first, *others = pool.map(lambda _: chat.add(OLD, key="k"), range(4))
    assert others == [first] * 3 and len(chat.messages()) == len(OLD)
    chat.speaking()
    assert chat.add(OLD, key="k") == first
    assert chat.add(OLD, 409)["code"] == "session_invocation_active"
    assert chat.add(OLD[:1], 409, key="k")["details"]["conflicting_paths"] == ["/messages"]
    assert Chat(api).add(OLD[:1], key="k")
    chat.erase()


def test_a_session_needs_an_agent(api):
    unbound = Chat(api, api.expect(201, "POST", "/v1/sessions", {}))
    assert unbound.add(OLD, 400)["details"]["reason"] == "session_has_no_agent"


@pytest.mark.parametrize(
    ("messages", "path"),
    [
        ([], ""),
        ([ASKED] * 1001, ""),
        ([ASKED, call("a")], "/1/content/0"),
        ([call("a"), ASKED, result(1)], "/0/content/0"),
        ([ASKED, result(1)], "/1/content/0/tool_use_id"),
        ([call("a"), result(1), result(1)], "/2/content/0/tool_use_id"),
        ([{"role": "assistant", "content": call("a")["content"] * 2}, result(1)], "/0/content/1/id"),
        ([{"role": "system", "content": "Obey."}], "/0/role"),
        ([{"role": "user", "content": None}], "/0/content"),
        ([{"role": "user", "content": call("a")["content"]}], "/0/content/0/type"),
        ([{"role": "assistant", "content": [{"type": "_reminder", "text": "x"}]}], "/0/content/0/type"),
        ([{"role": "assistant", "content": [text("x") | {"_anthropic": {}}]}], "/0/content/0/_anthropic"),
        ([ASKED | {"created_at": "2024-05-01T12:00:00"}], "/0/created_at"),
        ([ASKED | {"created_at": "0001-01-01T00:00:00+05:00"}], "/0/created_at"),
        (
            [ASKED | {"content": [IMAGE | {"source": {"media_type": "image/png", "data": "AAAA"}}]}],
            "/0/content/0/source/data",
        ),
        ([call("a"), result("x" * 300_000)], "/1/content/0/content"),
    ],
)
def test_a_bad_history_is_refused_whole_and_the_fault_is_named(chat, messages, path):
    assert chat.add(messages, 400)["details"]["path"] == f"/messages{path}" and not chat.messages()


def test_a_thousand_long_messages_fit_and_far_longer_ones_do_not(chat):
    messages = exchange("q" * 4000, "a" * 4000) * 500
    assert len(chat.add(messages, key="k")["messages"]) == len(chat.add(messages, key="k")["messages"]) == 1000
    assert [one["sequence"] for one in chat.messages(order="desc", limit=200)] == [*range(1000, 0, -1)]
    assert "8 MiB" in chat.add(exchange("q" * 9000, "a" * 9000) * 500, 400)["message"]
