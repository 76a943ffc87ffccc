"""Sessions and their transcripts."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Unpack

from turnkeep_client import params, replies
from turnkeep_client.frames import Frame
from turnkeep_client.operations.invocations import or_new_key
from turnkeep_client.paging import AsyncListing, Page
from turnkeep_client.resources import Json, Message, Session
from turnkeep_client.streams import follow
from turnkeep_client.transport import ANY_TYPE, Transport, path


class SessionOperations:
    _transport: Transport

    async def create_session(self, **naming: Unpack[params.NewSession]) -> Session:
        """Without a `session_key` or `chat_id` each request makes one, so a lost reply is not asked for again."""
        is_named = bool(naming.get("session_key") or naming.get("chat_id"))
        return await self._transport.post(Session, "sessions", naming, repeatable=is_named)

    def list_sessions(self, **filters: Unpack[params.SessionFilters]) -> AsyncListing[Session]:
        """Newest first."""
        return AsyncListing(self._transport, Page[Session], "sessions", **filters)

    async def get_session(self, session_id: str) -> Session:
        return await self._transport.get(Session, path("sessions", session_id))

    async def update_session(self, session_id: str, *, metadata: Mapping[str, str | None]) -> Session:
        """Merges metadata. None deletes a key."""
        response = await self._transport.send("PATCH", path("sessions", session_id), {"metadata": dict(metadata)})
        return Session.model_validate(response.json())

    async def delete_session(self, session_id: str) -> None:
        """Erases the Session and everything under it."""
        await self._transport.send("DELETE", path("sessions", session_id))

    async def fork_session(
        self,
        session_id: str,
        *,
        through_sequence: int | None = None,
        session_key: str | None = None,
        idempotency_key: str | None = None,
    ) -> Session:
        """A new Session with this one's history, all of it or up to a message."""
        key = or_new_key(idempotency_key)
        body = {"idempotency_key": key, "through_sequence": through_sequence, "session_key": session_key}
        return await self._transport.post(Session, path("sessions", session_id, "fork"), body)

    fork = fork_session

    def list_session_messages(self, session_id: str, **filters: Unpack[params.MessageFilters]) -> AsyncListing[Message]:
        """Oldest first, unless `order` is `desc`."""
        return AsyncListing(self._transport, Page[Message], path("sessions", session_id, "messages"), **filters)

    async def add_session_messages(
        self,
        session_id: str,
        messages: Sequence[Json],
        *,
        idempotency_key: str | None = None,
        replaces: str | None = None,
    ) -> list[Message]:
        """Adds messages in turnkeep's own shape, with no model call. `import_messages` takes other shapes."""
        body = {"idempotency_key": or_new_key(idempotency_key), "messages": messages, "replaces": replaces}
        route = path("sessions", session_id, "messages")
        return (await self._transport.post(replies.AddedMessages, route, body)).messages

    async def get_session_media(self, session_id: str, digest: str) -> bytes:
        """The image or document of a block."""
        route = path("sessions", session_id, "media", digest)
        return (await self._transport.send("GET", route, accept=ANY_TYPE)).content

    async def get_session_transcript(
        self, session_id: str, *, page_size: int | None = None, **part: Unpack[params.TranscriptPart]
    ) -> AsyncGenerator[replies.TranscriptPage, None]:
        """The pages of what came after `cursor`. The last one's `resume_cursor` is the next call's `cursor`."""
        route = path("sessions", session_id, "transcript")
        position = dict(part)
        while True:
            page = await self._transport.get(replies.TranscriptPage, route, limit=page_size, **position)
            yield page
            if not page.has_more:
                return
            position = {"page_token": page.next_page_token}

    def stream_session_transcript(
        self, session_id: str, *, cursor: str | None = None, deltas: bool = True
    ) -> AsyncGenerator[Frame, None]:
        """Reconnects as needed, and ends when the Session has no live turn."""
        return follow(self._transport, path("sessions", session_id, "transcript", "stream"), cursor, deltas)
