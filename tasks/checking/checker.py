"""The validator cannot be interrupted and can take minutes, so it runs in child processes, which are kept for reuse."""

import hashlib
from contextlib import closing
from typing import Any

from cachetools import LRUCache

from models.codec import Json, encode
from models.domain.blocks import ToolUse
from models.domain.json_schema import Fault
from models.domain.pacing import breathe
from models.domain.tools import Toolbox
from models.errors import Unavailable
from models.rules.structured_output import Faults
from tasks.checking import quick
from tasks.checking.questions import AreSound, DoMatch, Inputs, Question, Verdict
from tasks.tools import children
from tasks.worker.slots import Holding, Slots

COMMAND = children.command("tasks.checking")
CHILDREN, CHILDREN_A_LANE = 4, 2
TOO_COSTLY = "could not be checked within the memory and time that a check may take"


class Checker:
    """A lane is whoever must not hold up the others."""

    def __init__(self) -> None:
        self._slots = Slots(CHILDREN, CHILDREN_A_LANE)
        self._idle: list[children.Lasting] = []
        self._sound: LRUCache[bytes, bool] = LRUCache(10_000)  # by digest; hosts send the same tools on every turn

    def stop(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def require_sound(self, lane: str, by_location: dict[str, Json]) -> None:
        """Refuses a request whose schemas are not JSON Schema, or cannot be compiled in the time of one check."""
        digests = {location: hashlib.sha256(encode(schema)).digest() for location, schema in by_location.items()}
        if unknown := {place: by_location[place] for place, digest in digests.items() if not self._sound.get(digest)}:
            try:
                verdict = self._ask(lane, AreSound(unknown))
            except children.Exhausted:
                raise Fault("", None, f"has schemas that {TOO_COSTLY}", "limit_exceeded").refusal("/spec") from None
            except OSError as error:
                raise Unavailable(f"cannot start a process: {error}") from None
            if verdict:
                location, problem, details = Verdict(*verdict)
                raise Fault(details["path"], details.get("keyword"), problem, details["code"]).refusal(location)
            self._sound.update(dict.fromkeys(digests.values(), True))

    def faults(self, lane: str, calls: list[ToolUse], tools: Toolbox) -> Faults:
        """What is wrong with the input of each call of a reply. Together they have the time of one check."""
        found: Faults = {}
        slow: dict[str, Inputs] = {}
        for call in calls:
            breathe()
            if (tool := tools.get(call.name)) and tool.is_checked:
                if (faults := quick.faults(tool.input_schema, call.input)) is None:
                    slow.setdefault(tool.name, Inputs(tool.input_schema, {})).by_call[call.id] = call.input
                else:
                    found[call.id] = faults
        try:
            return found | self._ask(lane, DoMatch([*slow.values()])) if slow else found
        except (children.Exhausted, OSError):
            unchecked = (call_id for inputs in slow.values() for call_id in inputs.by_call)
            return found | {call_id: [f"- /: {TOO_COSTLY}; send something simpler"] for call_id in unchecked}

    def _ask(self, lane: str, question: Question) -> Any:
        with closing(Holding(self._slots, lane)) as slot:
            slot.take()
            child = self._idle.pop() if self._idle else children.Lasting(COMMAND)
            answer = child.ask(encode(question))
            self._idle.append(child)
            return answer
