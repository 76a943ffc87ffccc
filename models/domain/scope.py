"""Who is asking, and so what they may see."""

from typing import Literal, get_args

from msgspec import Struct

from models.domain.sessions import DEFAULT_TENANT, Session
from models.errors import Refusal

ReadOperation = Literal[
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
]
WriteOperation = Literal[
    "create_invocation",
    "submit_tool_results",
    "cancel_invocation",
    "create_session",
    "update_session",
    "delete_session",
    "create_client_token",
    "write_schedules",
]
AppWideOperation = Literal["read_model_calls"]
TenantOperation = Literal["read_ledger", "read_tenants", "read_schedules"]
Operation = Literal[ReadOperation, WriteOperation, AppWideOperation, TenantOperation, "export", "administer"]
Profile = Literal["Runtime", "Viewer"]

OPERATIONS: dict[Profile, tuple[Operation, ...]] = {
    "Runtime": tuple(name for name in get_args(Operation) if name != "administer"),
    "Viewer": (*get_args(ReadOperation), *get_args(TenantOperation)),
}
BEYOND_A_SESSION = ("create_session", "create_client_token", "write_schedules", *get_args(TenantOperation))


class Scope(Struct, frozen=True):
    """An API key. Every read and every transition on a caller's behalf takes one."""

    id: str
    app_id: str
    profile: Profile
    tenant_key: str | None = None
    session_id: str | None = None
    is_admin: bool = False

    @property
    def operations(self) -> tuple[Operation, ...]:
        allowed = OPERATIONS[self.profile]
        if not (self.session_id or self.tenant_key):
            return (*allowed, "administer") if self.is_admin else allowed
        withheld = (*get_args(AppWideOperation), *(BEYOND_A_SESSION if self.session_id else ()))
        return tuple(name for name in allowed if name not in withheld)

    def sees(self, session: Session) -> bool:
        return (
            session.app_id == self.app_id
            and self.tenant_key in (None, session.tenant_key)
            and self.session_id in (None, session.id)
        )

    def tenant(self, requested: str | None) -> str | None:
        """The tenant that a request means, if it or the key names one."""
        if self.tenant_key is None:
            return requested
        if requested not in (None, self.tenant_key):
            named = "the default tenant" if requested == DEFAULT_TENANT else "another tenant"
            raise Refusal("forbidden", f"This key is bound to one tenant and cannot reach {named}.")
        return self.tenant_key
