"""Who is asking, and so what they may see."""

from typing import Literal

import sqlalchemy as sa
from msgspec import Struct

from models.errors import Refusal
from models.records import DEFAULT_TENANT, Session
from models.tables import sessions

READS = (
    "get_identity",
    "get_agent",
    "list_agents",
    "get_invocation",
    "list_invocations",
    "get_session",
    "list_sessions",
    "list_session_messages",
    "get_session_transcript",
    "read_usage",
)
WRITES = (
    "create_invocation",
    "submit_tool_results",
    "cancel_invocation",
    "create_session",
    "update_session",
    "delete_session",
)


class Scope(Struct, frozen=True):
    """An API key. Every read and every transition on a caller's behalf takes one."""

    id: str
    app_id: str
    profile: Literal["Runtime", "Viewer"]
    tenant_key: str | None = None
    session_id: str | None = None

    @property
    def operations(self) -> tuple[str, ...]:
        allowed = READS + WRITES if self.profile == "Runtime" else READS
        return tuple(name for name in allowed if name != "create_session") if self.session_id else allowed

    def sees(self, session: Session) -> bool:
        return (
            session.app_id == self.app_id
            and self.tenant_key in (None, session.tenant_key)
            and self.session_id in (None, session.id)
        )

    def rows(self, table: sa.Table) -> sa.Select[tuple[object, ...]]:
        """Selects the rows of `table` that this caller sees."""
        query = sa.select(table).where(table.c.app_id == self.app_id)
        if self.tenant_key is not None:
            query = query.where(table.c.tenant_key == self.tenant_key)
        if self.session_id is not None:
            query = query.where(table.c["id" if table is sessions else "session_id"] == self.session_id)
        return query

    def tenant(self, requested: str | None) -> str | None:
        """The tenant that a request means, if it or the key names one."""
        if self.tenant_key is None:
            return requested
        if requested not in (None, self.tenant_key):
            named = "the default tenant" if requested == DEFAULT_TENANT else "another tenant"
            raise Refusal("forbidden", f"This key is bound to one tenant and cannot reach {named}.")
        return self.tenant_key
