"""Agents, models, MCP tools, usage and identity."""

from datetime import date
from typing import Unpack

from turnkeep_client import params, replies
from turnkeep_client.paging import AsyncListing, Page
from turnkeep_client.resources import Agent
from turnkeep_client.transport import Transport, path


class LookupOperations:
    _transport: Transport

    def list_agents(self, **filters: Unpack[params.AgentFilters]) -> AsyncListing[Agent]:
        """Newest first."""
        return AsyncListing(self._transport, Page[Agent], "agents", **filters)

    async def get_agent(self, agent_id: str) -> Agent:
        return await self._transport.get(Agent, path("agents", agent_id))

    async def list_models(self, *, provider: str | None = None, include_deprecated: bool = False) -> replies.Catalog:
        query = {"provider": provider, "include_deprecated": include_deprecated}
        return await self._transport.get(replies.Catalog, "models", **query)

    async def get_model(self, provider: str, model_id: str) -> replies.Model:
        return await self._transport.get(replies.Model, path("models", provider, *model_id.split("/")))

    async def list_mcp_tools(self, server: params.McpServer) -> replies.McpTools:
        """The server's tools as a turn would see them."""
        return await self._transport.post(replies.McpTools, "mcp/list-tools", {"server": server})

    async def get_daily_usage(
        self, *, start_date: date | None = None, end_date: date | None = None
    ) -> replies.DailyUsage:
        """By UTC day, provider and model. The default is the last 30 days."""
        return await self._transport.get(replies.DailyUsage, "usage/daily", start_date=start_date, end_date=end_date)

    async def get_current_identity(self) -> replies.Identity:
        """What this client's key may do."""
        return await self._transport.get(replies.Identity, "identity")
