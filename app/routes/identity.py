"""The caller's own key."""

from msgspec import Struct

from app.http.endpoint import Routes
from app.parts import Parts
from models.domain.scope import Operation, Profile, Scope

routes = Routes("Identity", "What the present API key may do.")

# The contract's list of operations has no word for these, and a client generated from it refuses any other.
UNLISTED = (
    *("update_session", "delete_session", "read_usage", "read_model_calls"),
    *("read_ledger", "read_tenants", "export", "administer", "create_client_token"),
    *("read_schedules", "write_schedules"),
)


class Authentication(Struct):
    credential_id: str
    app_id: str
    effective_profile: Profile
    tenant_key: str | None
    session_id: str | None
    operations: tuple[Operation, ...]
    is_admin: bool
    method: str = "api_key"
    assurance: str = "bearer"


class Identity(Struct):
    authentication: Authentication


@routes.get("/identity")
@routes.requires("get_identity", rate_limited=False)
@routes.response(200, Identity)
def get_current_identity(_: Parts, scope: Scope) -> Identity:
    """Describe the caller's key"""
    constraints = scope.tenant_key, scope.session_id
    operations = tuple(name for name in scope.operations if name not in UNLISTED)
    return Identity(Authentication(scope.id, scope.app_id, scope.profile, *constraints, operations, scope.is_admin))
