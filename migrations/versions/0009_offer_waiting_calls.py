"""Lists the host calls of turns that are already waiting. In a step of its own, that holds up no turn."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

# Read here, since Postgres refuses to take JSON apart if it holds a NUL.
WAITING = "SELECT id, progress FROM invocations WHERE status = 'waiting'"
# The lock passes over a Session that is being erased.
INSERT = """
INSERT INTO host_calls
    (id, name, session_id, invocation_id, app_id, agent_key, tenant_key, is_open, max_attempts, attempt)
SELECT call.id, call.name, session_id, turn.id, turn.app_id, agent_key, turn.tenant_key, true, 3, 0
FROM json_to_recordset(:calls) AS call (id text, name text, turn_id text)
JOIN invocations turn ON turn.id = call.turn_id JOIN sessions ON sessions.id = session_id
FOR KEY SHARE OF sessions
"""


def upgrade() -> None:
    connection = op.get_bind()
    for turns in connection.execute(sa.text(WAITING).execution_options(stream_results=True)).partitions(500):
        calls = [
            {"id": call["id"], "name": call["name"], "turn_id": turn.id}
            for turn in turns
            for call in turn.progress.get("calls", ())
            if call["mode"] == "host"
        ]
        connection.execute(sa.text(INSERT), {"calls": json.dumps(calls)})
