"""Checks stored turns against the last step's constraint. In a step of its own, that holds up no turn."""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.execute("ALTER TABLE invocations VALIDATE CONSTRAINT ended_has_a_time")
