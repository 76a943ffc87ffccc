"""Schedules that fire every minute for as long as the faults last."""

from datetime import UTC, datetime

from tests.chaos.records import Ticker
from tests.schedules.support import request

COUNT = 10


async def start(host):
    tickers = []
    for key in (f"ticker{number}" for number in range(COUNT)):
        body = {"cron": "* * * * *", "request": request(agent_key="ticker", metadata={"key": key})}
        made = await host.call("PUT", f"/v1/schedules/{key}", body)
        tickers.append(Ticker(key, datetime.fromisoformat(made["next_at"])))
    return tickers


async def pause(host, tickers):
    for ticker in tickers:
        ticker.paused_at = datetime.now(UTC)
        await host.call("PATCH", f"/v1/schedules/{ticker.key}", {"paused": True})
