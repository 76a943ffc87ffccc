"""Agents as tools, and the scripts that call them."""

from tests.support.api import Script, Turn, turn_body
from tests.support.stack import eventually

DONE = {"say": "done"}


def agent(name="helper", provider="anthropic", model=None, **spec):
    child = {"agent_key": name, "spec": turn_body(provider=provider, model=model, spec=spec)["spec"]}
    return {"name": name, "description": "Helps.", "mode": "agent", "agent": child}


def nested(depth, **leaf):
    return agent(tools=[nested(depth - 1, **leaf)]) if depth > 1 else agent(**leaf)


def asking(*scripts, name="helper"):
    """A step in which the model gives each script to a child."""
    return {"tools": [{"name": name, "input": {"input": getattr(script, "text", script)}} for script in scripts]}


def through(depth, script):
    """A script that hands this one down so many generations."""
    return through(depth - 1, Script(asking(script), DONE)) if depth else script


def children(parent, count=None):
    """In the order of their calls, once there are so many."""

    def listed():
        return parent.api.pages("/v1/invocations", parent_id=parent.id)

    eventually(lambda: count is None or len(listed()) >= count)
    found = sorted(listed(), key=lambda child: child["parent"]["tool_call_id"])
    return [Turn(parent.api, {"invocation_id": child["id"], "session_id": child["session_id"]}) for child in found]


def results(parent):
    """Likewise."""
    return [result["content"] for result in sorted(parent.finish().tool_results, key=lambda one: one["tool_use_id"])]
