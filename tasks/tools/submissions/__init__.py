"""Checks the objects that a model submits against their schema."""
