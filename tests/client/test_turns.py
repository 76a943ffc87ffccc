import json
import pickle
import sys
from datetime import date
from functools import partial

import anyio
import pytest
import turnkeep_client as tk
from pydantic import BaseModel, field_validator

from tests.client.support import MODEL, calls, lookup, submits, tool_results
from tests.support.api import LOOKUP, Script, calling


class Delivery(BaseModel):
    day: date
    parcels: int

    @field_validator("parcels")
    @classmethod
    def _in_pairs(cls, count):
        assert count % 2 == 0
        return count


def test_tools_are_answered_and_the_output_has_the_callers_type(client):
    async def eta(after: date, call: tk.ToolCall) -> Delivery:
        await anyio.lowlevel.checkpoint()
        assert call.id.startswith("tcal_")
        return Delivery(day=after.replace(day=9), parcels=2)

    steps = calling("lookup", "lookup", say="Looking."), calls("eta", after="2027-01-01")
    script = Script(*steps, submits(day="2027-01-09", parcels=2), {"say": "On the ninth."})
    answer = client.run(
        script.text, model=MODEL, instructions="Be brief.", tools=[lookup, eta], output=Delivery, ends_turn=False
    )
    assert (answer.output, answer.text) == (Delivery(day=date(2027, 1, 9), parcels=2), "On the ninth.")
    contents = [result["content"] for result in tool_results(answer)]
    assert contents[:3] == ["o-0 has shipped", "o-1 has shipped", {"day": "2027-01-09", "parcels": 2}]
    assert answer.invocation.spec["instructions"] == "Be brief."
    assert answer.invocation.spec["tools"][0]["description"] == "Look up an order."


def test_the_blocking_client_works_inside_an_event_loop(sync_client):
    async def notebook_cell():
        return sync_client.run(Script(calling("lookup"), {"say": "done"}).text, model=MODEL, tools=[lookup])

    assert anyio.run(notebook_cell).output == "done"


def test_whatever_goes_wrong_in_a_tool_the_model_is_told_and_no_more(client):
    def act(how: str, user: str = "nobody"):
        if how == "refuse":
            raise tk.ToolError(f"Not for {user}.")
        return {"huge": "x" * 300_000, "opaque": object()}[how]

    inputs = [{"how": how} for how in ("refuse", "SECRET", "huge", "opaque", 5)] + [{"how": "refuse", "user": "root"}]
    script = Script({"tools": [{"name": "act", "input": input} for input in inputs]}, {"say": "sorry"})
    results = tool_results(client.run(script.text, model=MODEL, tools=[partial(act, user="u-1")]))
    expected = "is not of type", "not allowed", "Not for u-1.", "failed with KeyError.", "256 KiB", "failed with"
    for result, words in zip(results, expected, strict=True):
        assert result["is_error"] and words in str(result["content"])
    assert "SECRET" not in json.dumps(results)


@pytest.mark.parametrize(
    ("step", "options", "kind", "words"),
    [
        ({"say": "The answer is", "stop": "max_tokens"}, {}, tk.TurnIncomplete, "max_output_tokens"),
        (calling("lookup", say="Hm.", insist=True), {"limits": {"max_iterations": 2}}, tk.TurnIncomplete, "max_iter"),
        ({"fail": [400]}, {}, tk.TurnFailed, "provider_error"),
    ],
)
def test_a_turn_that_stops_short_is_never_an_answer(client, step, options, kind, words):
    turn = client.start(Script(step).text, model=MODEL, tools=[lookup], **options)
    for ask in (turn.answer, lambda: list(client.attach(turn.id).text())):
        with pytest.raises(kind, match=words) as caught:
            ask()
    assert pickle.loads(pickle.dumps(caught.value)).messages == turn.result().messages


@pytest.mark.parametrize(("stop", "kind"), [("cancel", tk.TurnCancelled), ("interrupt", tk.TurnInterrupted)])
def test_a_turn_stopped_while_a_tool_runs_has_no_answer_and_runs_no_more_tools(sync_client, stop, kind):
    ran = []

    def stopper(id: str):
        ran.append(getattr(turn, stop)())

    turn = sync_client.start(Script(calling("stopper", "stopper", say="Hm.")).text, model=MODEL, tools=[stopper])
    with pytest.raises(kind):
        turn.answer()
    assert len(ran) == 1


def test_a_result_from_another_process_wins(sync_client):
    def slow(id: str, call: tk.ToolCall):
        if id == "o-0":
            turn.submit(call.id, "theirs")
        return "ours"

    turn = sync_client.start(Script(calling("slow", "slow"), {"say": "done"}).text, model=MODEL, tools=[slow])
    assert [result["content"] for result in tool_results(turn.answer())] == ["theirs", "ours"]


def test_a_call_with_no_local_function_is_handed_to_the_caller(client):
    script = Script(calling("approve", "lookup"), {"say": "done"})
    turn = client.start(script.text, model=MODEL, tools=[lookup, LOOKUP | {"name": "approve"}])
    with pytest.raises(tk.TurnWaiting, match="approve") as caught:
        turn.answer()
    [call] = caught.value.calls
    turn.submit(call.id, "no", is_error=True)
    assert [result["content"] for result in tool_results(turn.answer())] == ["o-1 has shipped", "no"]


def test_output_that_the_type_refuses_is_not_an_answer(sync_client):
    script = Script(submits(day="2027-01-09", parcels=3), {"say": "done"})
    with pytest.raises(tk.OutputInvalid) as caught:
        sync_client.run(script.text, model=MODEL, output=Delivery)
    assert caught.value.invocation.structured_output["parcels"] == 3


ATTACH = """
import asyncio, sys
from turnkeep_client import AsyncClient

async def lookup(id: str) -> str:
    return "from the new process"

async def main():
    async with AsyncClient() as client:
        answer = await client.attach(sys.argv[1], tools=[lookup], output=list[int]).answer()
        print(answer.output, answer.messages[2].content[0]["content"])

asyncio.run(main())
"""


def test_a_new_process_attaches_by_id_and_finishes_the_turn(sync_client, program):
    script = Script(calling("lookup"), submits(value=[1, 2]), {"say": "done"})
    turn = sync_client.start(script.text, model=MODEL, tools=[lookup], output=list[int])
    sync_client.close()
    assert program(sys.executable, "-c", ATTACH, turn.id) == "[1, 2] from the new process"
