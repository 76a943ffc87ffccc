"""What the child is asked. Each answer may take any amount of time and memory."""

from typing import NamedTuple

from msgspec import Struct

from models.codec import Json
from models.domain import json_schema
from models.domain.json_schema import Fault


class Verdict(NamedTuple):
    location: str
    problem: str
    details: dict[str, str]


class AreSound(Struct, tag=True):
    schemas: dict[str, Json]  # by their place in a request

    def answer(self) -> Verdict | None:
        for location, schema in self.schemas.items():
            try:
                json_schema.check(schema)
            except Fault as fault:
                return Verdict(location, fault.problem, fault.details)
        return None


class Inputs(Struct):
    schema: Json
    by_call: dict[str, Json]

    def faults(self) -> dict[str, list[str]]:
        try:
            compiled = json_schema.validator(self.schema)
        except ValueError:  # only an MCP server's can be unsound, and the server checks its own
            return {}
        return {call_id: json_schema.faults(compiled, value) for call_id, value in self.by_call.items()}


class DoMatch(Struct, tag=True):
    tools: list[Inputs]

    def answer(self) -> dict[str, list[str]]:
        return {call_id: faults for inputs in self.tools for call_id, faults in inputs.faults().items()}


Question = AreSound | DoMatch
