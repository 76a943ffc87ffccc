import json

from tests.support.api import Script

OUTCOME = {"outcome": {"description": "A {plan}", "rubric": "RUBRIC"}}
SEARCHING = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "tides"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [{"encrypted_content": "OPAQUE"}]}
CITATION = {"type": "web_search_result_location", "url": "https://example.com/", "title": "T", "cited_text": "c"}
PAUSE = {"blocks": [SEARCHING], "stop": "pause_turn"}


def search(**options):
    return {"provider_tools": [{"type": "web_search", "web_search": options}]}


def test_the_rubric_reaches_the_model_once_and_no_reader(api):
    turn = api.run(script := Script({"say": "draft "}, {"say": "final"}), spec=OUTCOME)
    assert [json.dumps(body).count("RUBRIC") for body in [*script.bodies, turn.then()]] == [0, 1, 0]
    assert [message.get("phase") for message in turn.messages] == [None, "commentary", "final_answer"]
    assert "RUBRIC" not in json.dumps(turn.messages)


def test_a_review_with_no_iteration_left_is_incomplete(api):
    turn = api.run(
        Script({"say": "a", "stop": "pause_turn"}, {"say": "b"}), spec=OUTCOME | {"limits": {"max_iterations": 2}}
    )
    assert turn.ending == ("incomplete", "max_iterations")


def test_a_search_shows_its_query_and_citations_and_hides_its_results(api):
    step = {"blocks": [SEARCHING, FOUND], "say": "High.", "citations": [CITATION | {"encrypted_index": "OPAQUE"}]}
    turn = api.run(script := Script(step), spec=search(max_uses=2, user_location={"city": "Oslo"}))
    assert turn.messages[1]["content"] == [SEARCHING, {"type": "text", "text": "High.", "citations": [CITATION]}]
    [tool] = script.bodies[0]["tools"]
    assert (tool["max_uses"], tool["user_location"]) == (2, {"type": "approximate", "city": "Oslo"})
    assert turn.then()["messages"][1]["content"][:2] == [SEARCHING, FOUND]
    assert "srvtoolu_1" not in json.dumps(turn.then(provider="openai")["input"][1:])


def test_a_pause_is_not_the_answer_and_searches_count_for_the_whole_turn(api):
    script = Script({"blocks": [SEARCHING, FOUND], "stop": "pause_turn"}, {"say": "High."})
    turn = api.run(script, spec=search(max_uses=3))
    assert (turn.ending, turn.output_text) == (("completed", "end_turn"), "High.")
    assert [body["tools"][0]["max_uses"] for body in script.bodies] == [3, 2]


def test_a_search_split_by_a_pause_is_resumed_and_leaves_a_valid_history(api):
    turn = api.run(script := Script(PAUSE, {"blocks": [FOUND], "say": "High."}), spec=search())
    assert script.bodies[1]["messages"][-1]["content"] == [SEARCHING]
    turn.then()


def test_a_search_left_open_by_the_ending_does_not_spoil_the_session(api):
    turn = api.run(Script(PAUSE), spec=search() | {"limits": {"max_output_tokens": 10}})
    assert turn.ending == ("incomplete", "max_output_tokens")
    turn.then()
