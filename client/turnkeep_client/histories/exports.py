"""An export's lines, as Sessions and turns that can be sent again."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

from turnkeep_client.histories.reading import NO_RESULT, Step
from turnkeep_client.resources import Json, Session

Export = os.PathLike[str] | bytes | Iterable[bytes] | Iterable[str]

VERSION = 1
KINDS = ("export", "session", "invocation", "media", "message", "end")


@dataclass
class ExportedSession:
    session: Session
    agent_key: str | None


@dataclass
class ExportedTurn:
    id: str
    replaced_by: str | None
    steps: list[Step] = field(default_factory=list)
    media: dict[str, Json] = field(default_factory=dict)  # the source of each, by digest
    unanswered: list[str] = field(default_factory=list)

    def add(self, shown: Json, *, omitted: bool) -> None:
        message = {name: shown[name] for name in ("role", "created_at", "phase") if shown.get(name)}
        message |= {"content": [self._with_data(block) for block in shown["content"]], "omitted": omitted}
        if message["role"] != "tool":
            self.close_calls()
            self.steps.append(Step(len(self.steps), message))
            self.unanswered = [block["id"] for block in message["content"] if block["type"] == "tool_use"]
            return
        named = dict.fromkeys(re.findall("sha256:[0-9a-f]{64}", json.dumps(shown["content"])))
        if images := [{"type": "image", "source": self.media[digest]} for digest in named if digest in self.media]:
            message["media"] = images
        self.steps[-1].answers.append(message)
        answered = {block["tool_use_id"] for block in message["content"]}
        self.unanswered = [call for call in self.unanswered if call not in answered]

    def close_calls(self) -> None:
        """Those of a turn that was waiting when it was exported."""
        if self.unanswered:
            self.steps[-1].results += [
                {"type": "tool_result", "tool_use_id": id, **NO_RESULT} for id in self.unanswered
            ]
            self.unanswered = []

    def _with_data(self, block: Json) -> Json:
        if "digest" not in block:
            return block
        return {name: block[name] for name in ("type", "title") if name in block} | {
            "source": self.media[block["digest"]]
        }


def read(export: Export) -> Iterator[ExportedSession | ExportedTurn]:
    """Each Session, then its turns. Only one turn is in memory at a time."""
    turn = None
    for line in _parsed(export):
        if turn and line["type"] in ("invocation", "session", "end"):
            turn.close_calls()
            yield turn
            turn = None
        match line["type"]:
            case "session":
                yield ExportedSession(Session.model_validate(line["session"]), line["agent_key"])
            case "invocation":
                turn = ExportedTurn(line["invocation"]["id"], line["invocation"].get("replaced_by"))
            case "media" if turn:
                turn.media[line["digest"]] = {"media_type": line["media_type"], "data": line["data"]}
            case "message" if turn:
                turn.add(line["message"], omitted=line["omitted"])
            case "media" | "message":
                raise ValueError("The export has a message that follows no `invocation` line.")


def _parsed(export: Export) -> Iterator[Json]:
    last = None
    for number, text in enumerate(_lines(export), 1):
        if not text.strip():
            continue
        try:
            line = json.loads(text.encode() if isinstance(text, str) else text)  # as bytes, it may have a BOM
        except ValueError:
            line = None
        if not isinstance(line, dict) or line.get("type") not in KINDS or (not last and line["type"] != "export"):
            raise ValueError(f"Line {number} is not a whole line of a turnkeep export.")
        if line["type"] == "export" and line.get("version") != VERSION:
            raise ValueError(f"This export is not of version {VERSION}. If it is newer, upgrade turnkeep-client.")
        yield (last := line)
    if not last or last["type"] != "end":
        raise ValueError("The export was cut short. Import a whole one to add the rest.")


def _lines(export: Export) -> Iterator[bytes | str]:
    if isinstance(export, str | os.PathLike):
        with Path(export).open("rb") as file:
            yield from file
    else:
        yield from BytesIO(export) if isinstance(export, bytes) else export
