"""From the options of `run` to a spec, and agents as tools."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Unpack

from turnkeep_client import params
from turnkeep_client.resources import Json
from turnkeep_client.schemas import Shape
from turnkeep_client.tools import Tool
from turnkeep_client.transport import given

# The server's default of 3 leaves two rounds of tool calls, since the last iteration is offered no tools.
ITERATIONS_WITH_TOOLS = 20


class SpecChoices(params.SpecOptions, total=False):
    model: str
    """`provider/id`. Required, but in place of an earlier turn."""
    fallback_models: Sequence[str]
    tools: Sequence["AnyTool"]
    ends_turn: bool
    """With `output`, whether the turn ends on the valid object, as it does by default, or gives a closing reply."""


class AgentTool:
    """The model gives it a task, which runs as a child turn. `agent_key` defaults to its name."""

    def __init__(
        self,
        name: str,
        description: str,
        *,
        agent_key: str | None = None,
        output: type[Any] | None = None,
        approval: bool = False,
        **choices: Unpack[SpecChoices],
    ) -> None:
        if unknown := sorted(choices.keys() - SpecChoices.__annotations__.keys()):
            raise TypeError(f"An AgentTool takes no `{unknown[0]}`.")
        self.tools = described(choices.get("tools", ()))
        agent = {"agent_key": agent_key or name, "spec": build({}, given(choices), self.tools, output_shape(output))}
        self._declaration = {"name": name, "description": description, "mode": "agent", "agent": agent}
        self._declaration |= {"approval": "required"} if approval else {}

    def declaration(self) -> Json:
        return self._declaration


Described = Tool | AgentTool | Json
AnyTool = Callable[..., Any] | Described


def described(tools: Sequence[AnyTool]) -> list[Described]:
    return [tool if isinstance(tool, Tool | AgentTool | dict) else Tool(tool) for tool in tools]


def functions_in(tools: Sequence[Described]) -> Iterator[Tool]:
    """At every depth."""
    for tool in tools:
        if isinstance(tool, Tool):
            yield tool
        elif isinstance(tool, AgentTool):
            yield from functions_in(tool.tools)


def output_shape(output: type[Any] | None) -> Shape[Any] | None:
    """Plain text needs no schema."""
    return None if output is None or output is str else Shape(output, "output")


def build(earlier: Json, options: Json, tools: Sequence[Described], shape: Shape[Any] | None) -> params.Spec:
    spec: Any = earlier | {name: options[name] for name in params.SpecOptions.__annotations__ if name in options}
    if "model" in options or not earlier:
        spec["model"] = _model_name(options.get("model", ""))
    if options.get("fallback_models"):
        spec["fallback_models"] = [_model_name(fallback) for fallback in options["fallback_models"]]
    if declarations := [tool if isinstance(tool, dict) else tool.declaration() for tool in tools]:
        anew = {tool.get("name") for tool in declarations}
        spec["tools"] = [*(tool for tool in earlier.get("tools", ()) if tool["name"] not in anew), *declarations]
    if shape:
        spec["structured_output"] = {"schema": shape.schema, "ends_turn": options.get("ends_turn", True)}
    if tools or shape:
        spec["schema_dialect"] = "2020-12"
    if tools or shape or spec.get("mcp_servers"):
        spec["limits"] = {"max_iterations": ITERATIONS_WITH_TOOLS, **spec.get("limits", {})}
    return spec


def _model_name(model: str) -> params.ModelName:
    provider, _, model_id = model.partition("/")
    if not provider or not model_id:
        raise ValueError('`model` must be "provider/id", as in "anthropic/claude-sonnet-5".')
    return {"provider": provider, "id": model_id}
