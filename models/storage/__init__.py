"""Postgres: tables, connections, and loading and committing state."""
