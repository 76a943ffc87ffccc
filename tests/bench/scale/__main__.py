import json
import resource
import sys

import uvloop

from tests.bench import load, systems
from tests.bench.scale import (
    automation,
    browsers,
    business,
    conversations,
    database,
    deliveries,
    inputs,
    starting,
    streams,
    tool_workers,
    turns,
)
from tests.support.stack import scripted_provider

MEASUREMENTS = {
    measure.__name__: measure
    for measure in (
        streams.idle_streams,
        streams.deaf_listener,
        streams.api_processes,
        streams.large_upload,
        inputs.costly_requests,
        inputs.stalled_uploads,
        inputs.large_reads,
        turns.fairness,
        turns.iterations,
        turns.memory,
        starting.starting,
        deliveries.delivery_delay,
        database.parked_turns,
        database.million_messages,
        database.operations,
        conversations.long_sessions,
        conversations.stopping,
        tool_workers.tool_workers,
        tool_workers.typed_turns,
        browsers.browsers,
        automation.delegation,
        automation.schedules,
        business.ledger,
        business.caps,
        business.export_and_erasure,
    )
}


async def run(measure, system):
    async with load.http_session(system.key) as http:
        warm = load.Load(system.turn, http, system.url)
        await warm.turns(4, 1)
        warm.reset()
        return await measure(system, warm)


resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
with scripted_provider() as provider_url, deliveries.trusted() as settings:
    for name in sys.argv[1:] or MEASUREMENTS:
        with systems.turnkeep(provider_url, **settings) as system:
            print(name, json.dumps(uvloop.run(run(MEASUREMENTS[name], system)), indent=1), flush=True)
