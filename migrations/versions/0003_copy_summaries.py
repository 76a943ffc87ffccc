"""Fills `compactions`. It is a step of its own, because making the table locks `sessions` until that step ends."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    # The lock passes over a Session that is being erased. It holds up no turn.
    op.execute(
        """
        INSERT INTO compactions (session_id, through_sequence, content)
        SELECT session_id, through_sequence, content FROM summaries JOIN sessions ON sessions.id = session_id
        FOR KEY SHARE OF sessions
        """
    )
