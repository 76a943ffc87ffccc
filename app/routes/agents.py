"""Agents: identities only. What an Agent does travels with each turn."""

from functools import partial

from app import cursors
from app.endpoint import Routes
from app.schemas.queries import AgentFilters
from models import lists, views
from models.codec import Json
from models.lists import Page
from models.scope import Scope

routes = Routes("Agents", "The identities that Sessions and turns belong to.")


@routes.operation("GET /agents", "list_agents", query=AgentFilters, returns=Page[views.Agent])
def list_agents(scope: Scope, query: Json) -> Page[views.Agent]:
    """List Agents, newest first"""
    return cursors.paged(scope, "agents", query, partial(lists.agents, scope))


@routes.operation("GET /agents/<agent_id>", "get_agent", returns=views.Agent)
def get_agent(scope: Scope, agent_id: str) -> views.Agent:
    """Read an Agent"""
    return lists.agent(scope, agent_id)
