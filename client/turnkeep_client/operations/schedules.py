"""Schedules. Name the tenant where several have one with the same key."""

from typing import Unpack

from turnkeep_client import params
from turnkeep_client.business import Schedule
from turnkeep_client.paging import AsyncListing, Page
from turnkeep_client.resources import Json
from turnkeep_client.transport import Transport, given, path


def _route(schedule_key: str) -> str:
    return path("schedules", *schedule_key.split("/"))


class ScheduleOperations:
    _transport: Transport

    async def put_schedule(self, schedule_key: str, request: Json, **timing: Unpack[params.Timing]) -> Schedule:
        """`request` is the body of an admission, with no idempotency key."""
        response = await self._transport.send("PUT", _route(schedule_key), {**given(timing), "request": request})
        return Schedule.model_validate_json(response.content)

    def list_schedules(self, **filters: Unpack[params.ScheduleFilters]) -> AsyncListing[Schedule]:
        """Newest first."""
        return AsyncListing(self._transport, Page[Schedule], "schedules", **filters)

    async def get_schedule(self, schedule_key: str, **tenant: Unpack[params.WhichTenant]) -> Schedule:
        return await self._transport.get(Schedule, _route(schedule_key), **tenant)

    async def update_schedule(
        self, schedule_key: str, *, paused: bool, **tenant: Unpack[params.WhichTenant]
    ) -> Schedule:
        response = await self._transport.send("PATCH", _route(schedule_key), {"paused": paused}, query=tenant)
        return Schedule.model_validate_json(response.content)

    async def delete_schedule(self, schedule_key: str, **tenant: Unpack[params.WhichTenant]) -> None:
        await self._transport.send("DELETE", _route(schedule_key), query=tenant)
