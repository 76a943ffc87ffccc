import asyncio
from contextlib import contextmanager
from datetime import datetime
from statistics import median

import trustme

from tests.bench import adapter
from tests.bench.scale.tools import many, script
from tests.support.api import LOOKUP, turn_body
from tests.support.peers import hang, https_server, reply
from tests.support.stack import scratch_directory

AUTHORITY = trustme.CA()


@contextmanager
def trusted():
    """The settings under which an installation may call this process."""
    with scratch_directory() as directory:
        AUTHORITY.cert_pem.write_to_path(directory / "ca.pem")
        yield {"TURNKEEP_EGRESS_ALLOW": "127.0.0.1/32,::1/128", "TURNKEEP_EGRESS_CA_FILE": str(directory / "ca.pem")}


async def delivery_delay(system, load, stuck=200):
    """From the provider's last byte to a callback's arrival, and from settlement to the notification's."""

    async def delays():
        to_callback, to_notification = [], []
        for _ in range(60):
            called, notified = endpoint(reply({"content": "ok"})), endpoint()
            tool = LOOKUP | {"mode": "callback", "callback": {"url": called.url}}
            steps = script({"deltas": 1, "tools": [{"name": "lookup", "input": {}}]}, {"deltas": 1})
            body = turn_body(steps, spec={"tools": [tool]}, notify={"url": notified.url})
            async with load.http.post(f"{load.url}/v1/invocations", json=body) as admitted:
                path = f"{load.url}/v1/invocations/{(await admitted.json())['invocation_id']}/result"
            while not notified.received:
                await asyncio.sleep(0.02)
            async with load.http.get(path) as read:
                result = await read.json()
            replied_at = int(result["output_text"].split()[0]) / 1e6  # the delta is the provider's clock
            to_callback.append(called.received[0].at - replied_at)
            ended_at = datetime.fromisoformat(result["invocation"]["ended_at"]).timestamp()
            to_notification.append(notified.received[0].at - ended_at)
        return {
            "callback_ms": round(median(to_callback) * 1000, 1),
            "notification_ms": round(median(to_notification) * 1000, 1),
        }

    system.stack.cli("signing-keys", "create", "--app", "bench")
    with https_server(AUTHORITY.issue_cert("localhost")) as endpoint:
        idle, dead = await delays(), endpoint(hang)
        await many(stuck, lambda _: adapter.admit(load.http, load.url, "hello", notify={"url": dead.url}))
        dead.wait_for(stuck)
        return {"idle": idle, f"{stuck} stuck": await delays()}
