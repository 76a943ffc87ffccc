"""Python functions as tools."""

import inspect
import json
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model

from turnkeep_client.errors import TurnkeepError
from turnkeep_client.resources import Json, ToolCall
from turnkeep_client.schemas import SchemaError, Shape
from turnkeep_client.transport import given

# A parameter may have a name that a pydantic model's field may not, such as `json`.
FIELD_PREFIX = "arg_"


class ToolError(TurnkeepError):
    """Raise it in a tool to tell the model what went wrong. The text of any other exception is kept from it."""


class Tool:
    """The function's name, docstring and type hints describe it. A parameter hinted `ToolCall` receives the call."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        description: str | None = None,
        approval: bool = False,
        max_attempts: int | None = None,
    ) -> None:
        """With `approval`, each call waits for a person. `max_attempts=1` is for one that must not run twice."""
        original = function.func if isinstance(function, partial) else function
        self.function = function
        self._options = given({"approval": "required" if approval else None, "max_attempts": max_attempts})
        self.is_async = inspect.iscoroutinefunction(function)
        self.name: str = name or getattr(original, "__name__", type(original).__name__)
        self.description = description or inspect.getdoc(original) or self.name
        self._call_parameters: list[str] = []
        fields: dict[str, Any] = {}
        for parameter in _open_parameters(function):
            if parameter.annotation is ToolCall:
                self._call_parameters.append(parameter.name)
            else:
                fields[FIELD_PREFIX + parameter.name] = self._field(parameter)
        try:
            arguments = create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)
        except PydanticUserError as error:
            raise SchemaError(f"{self.name} has a parameter with no JSON form: {error.message}") from error
        self._shape = Shape(arguments, self.name)

    def declaration(self, *, callback_url: str | None = None) -> Json:
        """The tool as a spec names it. Put this in `tools` for a tool that something else answers."""
        mode = {"mode": "callback", "callback": {"url": callback_url}} if callback_url else {"mode": "host"}
        return (
            {"name": self.name, "description": self.description, "input_schema": self._shape.schema}
            | mode
            | self._options
        )

    def bind(self, call: ToolCall) -> Callable[[], Any]:
        """The function with the call's arguments. Raises `ToolError` if they do not fit its hints."""
        try:
            parsed = self._shape.parse(call.input)
        except ValidationError as error:
            faults = {".".join(map(str, fault["loc"])): fault["msg"] for fault in error.errors()}
            raise ToolError(f"Invalid arguments: {json.dumps(faults)}") from error
        arguments = {field.removeprefix(FIELD_PREFIX): value for field, value in parsed}
        return partial(self.function, **arguments, **dict.fromkeys(self._call_parameters, call))

    def _field(self, parameter: inspect.Parameter) -> Any:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise SchemaError(f"{self.name}.{parameter.name} must be a parameter that can be passed by name.")
        if parameter.annotation is parameter.empty:
            raise SchemaError(f"{self.name}.{parameter.name} needs a type hint.")
        default = ... if parameter.default is parameter.empty else parameter.default
        return Annotated[parameter.annotation, Field(alias=parameter.name)], default


def _open_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """What a partial has fixed, such as the user's ID, is not the model's to see or change."""
    fixed = function.keywords if isinstance(function, partial) else {}
    parameters = inspect.signature(function, eval_str=True).parameters
    return [parameter for name, parameter in parameters.items() if name not in fixed]
