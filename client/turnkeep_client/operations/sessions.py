"""Sessions and their transcripts."""

from collections.abc import AsyncGenerator, Mapping
from typing import Unpack

from turnkeep_client import params, replies
from turnkeep_client.frames import Frame
from turnkeep_client.paging import AsyncListing, Page
from turnkeep_client.resources import Message, Session
from turnkeep_client.streams import follow
from turnkeep_client.transport import Transport, path


class SessionOperations:
    _transport: Transport

    async def create_session(self, **naming: Unpack[params.SessionNaming]) -> Session:
        """Without a `session_key`, each request makes a Session, so one whose reply was lost is not repeated."""
        return await self._transport.post(Session, "sessions", naming, repeatable=bool(naming.get("session_key")))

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

    def list_session_messages(self, session_id: str, *, page_size: int | None = None) -> AsyncListing[Message]:
        """Oldest first."""
        return AsyncListing(self._transport, Page[Message], path("sessions", session_id, "messages"), page_size)

    async def get_session_transcript(
        self, session_id: str, *, cursor: str | None = None, page_size: int | None = None
    ) -> AsyncGenerator[replies.TranscriptPage, None]:
        """The pages of what came after `cursor`. The last one's `resume_cursor` is the next call's `cursor`."""
        route = path("sessions", session_id, "transcript")
        position = {"cursor": cursor}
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
