"""Agents: identities only. What an Agent does travels with each turn."""

from functools import partial

from app.http import cursors
from app.http.endpoint import Routes
from app.parts import Parts
from app.schemas.queries import AgentFilters
from models.codec import Json
from models.domain import views
from models.domain.scope import Scope
from models.reads import lists
from models.reads.lists import Page

routes = Routes("Agents", "The identities that Sessions and turns belong to.")


@routes.get("/agents")
@routes.requires("list_agents")
@routes.arguments(AgentFilters, location="query")
@routes.response(200, Page[views.Agent])
def list_agents(parts: Parts, scope: Scope, query: Json) -> Page[views.Agent]:
    """List Agents, newest first"""
    return cursors.paged(scope, "agents", query, partial(lists.agents, parts.db, scope))


@routes.get("/agents/<agent_id>")
@routes.requires("get_agent")
@routes.response(200, views.Agent)
def get_agent(parts: Parts, scope: Scope, agent_id: str) -> views.Agent:
    """Read an Agent"""
    return lists.agent(parts.db, scope, agent_id)
