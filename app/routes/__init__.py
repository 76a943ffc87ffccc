"""The routes under /v1. They hold no SQL and no rules of state."""

from app.routes import agents, control, identity, invocations, mcp, messages, model_calls, models, sessions, usage

BLUEPRINTS = [
    module.routes
    for module in (invocations, control, model_calls, sessions, messages, agents, models, mcp, usage, identity)
]
