"""Tokens for browsers."""

from app.http.endpoint import Routes
from app.parts import Parts
from app.routes import shared
from app.schemas.browsers import CreateClientToken, TokenRequest
from models.access import client_tokens
from models.access.client_tokens import ClientToken
from models.admission import policy
from models.domain.scope import Scope
from models.domain.sessions import DEFAULT_TENANT

routes = Routes("Client tokens", "What a backend gives to its user's browser.")


@routes.post("/client-tokens")
@routes.requires("create_client_token", rate_limited=False)  # until the body has named the tenant
@routes.arguments(CreateClientToken)
@routes.response(201, ClientToken)
@routes.refuses("rate_limited")
def create_client_token(parts: Parts, scope: Scope, asked: TokenRequest) -> ClientToken:
    """Make a token for one user's chats with one Agent

    It works only under `/v1/ui/`, always runs this spec, and dies with the key that made it.
    """
    tenant_key, spec = scope.tenant(asked.tenant_key), asked.spec
    parts.gate.rate_limits.check(scope, tenant_key)
    policy.check(spec, [])
    policy.resolve_limits(spec, parts.settings)
    policy.check_children(spec, parts.settings)
    shared.require_sound_schemas(parts, scope, spec)
    return client_tokens.create(parts.db, scope, tenant_key or DEFAULT_TENANT, asked.user_key, asked.grant, asked.life)
