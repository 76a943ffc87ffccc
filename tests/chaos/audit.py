"""Completes a run's records from the API, the provider's log, the receiver and the services' logs."""

import asyncio
import json
from collections import Counter, defaultdict
from datetime import datetime
from itertools import groupby

from tests.chaos import erasures
from tests.chaos.client import PATIENCE_SECONDS
from tests.chaos.installation import SERVICES
from tests.support import mcp_server


async def read_back(run, installation, receiver, host):
    by_key, ledger, logged = defaultdict(list), defaultdict(list), defaultdict(Counter)
    descendants = defaultdict(list)  # which have their root's metadata
    async with asyncio.timeout(PATIENCE_SECONDS):
        async for page in host.pages("/v1/invocations", limit=200):
            for invocation in page["items"]:
                (descendants if "parent" in invocation else by_key)[invocation["metadata"]["key"]].append(invocation)
        async for page in host.pages("/v1/usage/records", limit=1000):
            for record in page["items"]:
                ledger[record["invocation_id"]].append(record)
    run.billed_to_no_turn = ledger[None]
    for name in SERVICES:
        for entry in _log_entries(installation.stack.log(name)):
            logged[entry.get("invocation_id")][entry["event"]] += 1
            if entry.get("exception"):
                run.tracebacks.append(f"{name}: {entry['event']}: {_summary(entry['exception'])}")
    mcp_runs = defaultdict(dict)
    for tag, calls in mcp_server.CALLS.items():
        mcp_runs[str(tag).rpartition("-")[0]][tag] = len(calls)
    await asyncio.to_thread(erasures.look_for_traces, installation.stack, run.erasures)
    for ticker in run.tickers:
        ticker.fired_at = sorted(datetime.fromisoformat(turn["schedule"]["fired_at"]) for turn in by_key[ticker.key])
    for session in run.sessions:
        async with asyncio.timeout(PATIENCE_SECONDS):
            await _read_session(session, host)
            for turn in (turn for turn in session.turns if turn.acks):
                turn.invocations, turn.ledger, turn.logged = by_key[turn.plan.key], ledger[turn.id], logged[turn.id]
                turn.mcp_runs = mcp_runs[turn.plan.key]
                turn.callbacks = receiver.accepted["callback", turn.plan.key]
                turn.notifications = receiver.accepted["notify", turn.plan.key]
                turn.model_calls = await model_calls(installation, host, turn)
                for descendant in descendants[turn.plan.key]:
                    turn.descendants.append(await host.call("GET", f"/v1/invocations/{descendant['id']}/result"))
                if turn.plan.kind == "nudge" and turn.invocations:
                    turn.nudges = (await host.call("GET", f"/v1/invocations/{turn.id}/pending-inputs"))["items"]


async def model_calls(installation, host, turn):
    async with host.http.get(f"{installation.provider_url}/_log/{turn.plan.key}") as reply:
        return [call | {"body": json.dumps(call["body"]["messages"])} for call in await reply.json()]


async def _read_session(session, host):
    for found in (await host.call("GET", "/v1/sessions", session_key=session.key))["items"]:
        async for page in host.pages(f"/v1/sessions/{found['id']}/transcript", "page_token", limit=200):
            session.messages += page["messages"]
            session.changes += page["invocation_changes"]
    for turn in (turn for turn in session.turns if turn.acks):
        turn.messages = [message for message in session.messages if message["invocation_id"] == turn.id]
        for change in (change for change in session.changes if change["invocation_id"] == turn.id):
            (turn.replacements if "replaced_by" in change else turn.changes).append(change)


def _log_entries(path):
    """Lines that are not JSON, as when a greenlet dies, are taken together as one entry."""
    for is_json, lines in groupby(path.read_text().splitlines(), lambda line: line.startswith("{")):
        if is_json:
            yield from map(json.loads, lines)
        else:
            output = "\n".join(lines)
            yield {"event": "plain output", "exception": output if "Traceback" in output else None}


def _summary(traceback):
    """The exception, which is the first line after the last frame that is not indented."""
    lines = traceback.rpartition('  File "')[2].splitlines()[1:]
    return next((line for line in lines if not line.startswith(" ")), "")
