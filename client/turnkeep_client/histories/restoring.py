"""Imports an export, a turn at a time."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from turnkeep_client.errors import NotFound
from turnkeep_client.histories import exports
from turnkeep_client.histories.exports import Export, ExportedSession, ExportedTurn
from turnkeep_client.histories.sending import Importing, batches
from turnkeep_client.resources import Message
from turnkeep_client.transport import given, log


@dataclass(frozen=True)
class Restored:
    session_ids: dict[str, str] = field(default_factory=dict)
    """The new ID of each Session, by its old one."""
    losses: list[str] = field(default_factory=list)
    """All that could not be kept as it was."""


@dataclass
class Destination:
    session_id: str
    first: Message | None  # that it already holds
    first_replaced: dict[str, str] = field(default_factory=dict)  # by the old ID of the turn that replaced it


class Restoring(Importing):
    async def import_export(self, export: Export) -> Restored:
        """Takes a path, a file or lines from `export_sessions`. The same call again adds only what is missing."""
        restored, into = Restored(), None
        for part in exports.read(export):
            if isinstance(part, ExportedSession):
                into = await self._destination(part, restored)
            elif into:
                await self._restore(part, into)
        if restored.losses:
            log.warning("The import has %d losses. The first is: %s", len(restored.losses), restored.losses[0])
        return restored

    async def _destination(self, exported: ExportedSession, restored: Restored) -> Destination | None:
        """None if this is the installation that it came from, and it is still there."""
        old = exported.session
        with suppress(NotFound):
            restored.session_ids[old.id] = (await self.get_session(old.id)).id
            return None
        options: Any = given({"metadata": old.metadata, "retention": old.retention}) or None
        new = await self.create_session(
            agent_key=exported.agent_key,
            tenant_key=old.tenant_key,
            user_key=old.user_key,
            chat_id=old.chat_id,
            session_key=exported.agent_key and (old.session_key or old.id),  # by which a second try finds it
            session_options=options,
        )
        restored.session_ids[old.id] = new.id
        if old.compaction:
            restored.losses.append(f"{old.id}: its compaction policy, which only a Session's first turn can set")
        held = await self.list_session_messages(new.id, page_size=1).page()
        return Destination(new.id, next(iter(held.items), None))

    async def _restore(self, turn: ExportedTurn, into: Destination) -> None:
        first, into.first = into.first, None
        if first and first.created_at != datetime.fromisoformat(turn.steps[0].message["created_at"]):
            raise ValueError(
                f"Session {into.session_id} has the same session_key as one in the export, and another history."
            )
        for number, batch in enumerate(batches(turn.steps)):
            added = await self.add_session_messages(
                into.session_id,
                [message for step in batch for message in step.messages],
                idempotency_key=f"{turn.id}/{number}",
                replaces=into.first_replaced.pop(turn.id, None),
            )
            if turn.replaced_by:
                into.first_replaced.setdefault(turn.replaced_by, added[0].invocation_id)
