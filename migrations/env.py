"""Runs migrations on the connection that models.storage.migrations provides."""

from alembic import context

from models.storage.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
