"""The routes under /v1. They hold no SQL and no rules of state."""

from importlib import import_module

# In the order of the API's reference.
MODULES = (
    *("invocations", "tool_calls", "claims", "control", "model_calls", "sessions", "messages", "schedules"),
    *("agents", "models", "mcp", "usage", "ledger", "tenants", "keys", "identity"),
    *("client_tokens", "front_ends", "chats"),
)
BLUEPRINTS = [import_module(f"app.routes.{name}").routes for name in MODULES]
