import asyncio
from datetime import UTC, datetime
from functools import partial

import pytest
from pydantic import BaseModel
from turnkeep_client import AgentTool, Tool, TurnWaiting

from tests.client.support import MODEL, calls, lookup, submits, tool_results
from tests.delegation.support import DONE, asking, through
from tests.support.api import Script, calling
from tests.support.stack import eventually


class Finding(BaseModel):
    count: int


def test_a_grandchilds_functions_run_where_the_root_is_followed(client):
    inner = AgentTool("helper", "Counts.", model=MODEL, tools=[lookup], output=Finding, agent_key="counter")
    leaf = Script(calling("lookup", "lookup"), submits(count=2))
    answer = client.run(
        through(2, leaf).text, model=MODEL, tools=[AgentTool("helper", "Asks.", model=MODEL, tools=[inner])]
    )
    [child] = client.list_invocations(parent_id=answer.invocation.id)
    assert answer.text == "done" and tool_results(client.get_invocation_result(child.id))[0]["content"] == {"count": 2}


def test_the_async_functions_of_several_children_run_together(connect):
    client, arrived = connect("async"), []

    async def meet() -> str:
        """Waits for the other."""
        arrived.append(1)
        while len(arrived) < 2:
            await asyncio.sleep(0.01)
        return "met"

    helper, leaf = AgentTool("helper", "Meets.", model=MODEL, tools=[meet]), Script(calls("meet"), DONE)
    turn = client.start(Script(asking(leaf, leaf), DONE).text, model=MODEL, tools=[helper])
    eventually(lambda: len(turn.get().waiting_descendants) == 2)
    assert turn.answer().text == "done"


def test_a_childs_approval_is_asked_for_and_given_on_the_root(client):
    helper = AgentTool("helper", "Pays.", model=MODEL, tools=[Tool(lookup, approval=True)])
    turn = client.start(through(1, Script(calling("lookup"), {"say": "paid"})).text, model=MODEL, tools=[helper])
    with pytest.raises(TurnWaiting, match="approval of lookup") as waiting:
        turn.answer()
    client.attach(turn.id).approve(waiting.value.approvals[0].id)
    assert tool_results(turn.answer())[0]["content"] == "paid"


def test_mistakes_are_named_before_any_request(sync_client):
    with pytest.raises(TypeError, match="session_key"):
        AgentTool("helper", "Helps.", model=MODEL, session_key="s")
    helper = AgentTool("helper", "Helps.", model=MODEL, tools=[partial(lookup, id="1")])
    with pytest.raises(ValueError, match="Two functions are named lookup"):
        sync_client.start("hi", model=MODEL, tools=[lookup, helper])


def test_a_schedule_takes_the_options_of_run(client):
    client.schedule(
        "count", Script(submits(count=3)).text, at=datetime.now(UTC), model=MODEL, output=Finding, user_key="a"
    )
    fired = eventually(lambda: client.get_schedule("count").last_outcome)
    answer = client.attach(fired.invocation_id, output=Finding).answer()
    assert answer.output == Finding(count=3) and answer.invocation.schedule.key == "count"
