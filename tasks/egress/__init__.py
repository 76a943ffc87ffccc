"""The one way out for URLs that callers and models choose: callbacks, notifications, fetch and MCP."""

from tasks.egress.client import Egress, Fetched
from tasks.egress.errors import EgressFailed, EgressRefused

__all__ = ["Egress", "EgressFailed", "EgressRefused", "Fetched"]
