"""Alembic migrations; `turnkeep migrate` runs them."""
