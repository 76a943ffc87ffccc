"""Celery task messages, in version 2 of its protocol, as its Redis transport stores them.

They go round Celery's producer, which adds more than 5% to the delay before a turn's first delta.
"""

import secrets
import zlib

import uuid_utils

from models.codec import dumps, encode

RUN_SEGMENT, DELIVER, RELAY = "turnkeep.run_segment", "turnkeep.deliver", "turnkeep.relay"
REAP, SWEEP = "turnkeep.reap", "turnkeep.sweep"
QUEUES = {RUN_SEGMENT: "turns", DELIVER: "deliveries", RELAY: "deliveries", REAP: "upkeep", SWEEP: "upkeep"}


def message(task: str, *ids: str) -> bytes:
    task_id = str(uuid_utils.uuid4())
    return encode(
        {
            "headers": {"lang": "py", "task": task, "id": task_id, "argsrepr": repr(ids), "kwargsrepr": "{}"},
            "body": dumps([ids, {}, {}]),
            "content-type": "application/json",
            "content-encoding": "utf-8",
            "properties": {"delivery_tag": task_id, "delivery_info": {"exchange": "", "routing_key": QUEUES[task]}},
        }
    )


def own_queue() -> str:
    return f"{QUEUES[RUN_SEGMENT]}.{secrets.token_hex(8)}"


def lane(name: str) -> str:
    """Groups tasks for fair shares, without putting a tenant's key or an endpoint's URL in a message."""
    return f"{zlib.crc32(name.encode()):08x}"
