"""The smallest ReAct graph. Its one tool runs on the host: an interrupt that the client resumes."""

import gc

from langchain_anthropic import ChatAnthropic
from langchain_core.messages import ToolMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import interrupt

LOOKUP = {
    "name": "lookup",
    "description": "Look up an order.",
    "input_schema": {"type": "object", "properties": {"id": {"type": "string"}}},
}
llm = ChatAnthropic(model="claude-sonnet-5", max_tokens=4096).bind_tools([LOOKUP])


async def model(state: MessagesState):
    return {"messages": [await llm.ainvoke(state["messages"])]}


async def host(state: MessagesState):
    calls = state["messages"][-1].tool_calls
    results = interrupt(calls)
    return {
        "messages": [ToolMessage(result, tool_call_id=call["id"]) for call, result in zip(calls, results, strict=True)]
    }


async def route(state: MessagesState):
    return "host" if state["messages"][-1].tool_calls else END


builder = StateGraph(MessagesState).add_node(model).add_node(host)
builder.add_edge(START, "model").add_edge("host", "model").add_conditional_edges("model", route, ["host", END])
graph = builder.compile()
gc.freeze()  # keeps full collections, which stall every stream, short
