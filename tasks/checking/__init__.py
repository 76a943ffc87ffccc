"""Checks callers' JSON Schemas, and what a model writes against them."""
