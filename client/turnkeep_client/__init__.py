"""The Python client of turnkeep. The other types are in `frames`, `resources`, `replies`, `business` and `params`."""

from turnkeep_client.answers import (
    Answer,
    NoAnswer,
    OutputInvalid,
    TurnCancelled,
    TurnFailed,
    TurnIncomplete,
    TurnInterrupted,
    TurnWaiting,
)
from turnkeep_client.blocking import Client, Turn
from turnkeep_client.client import AsyncClient
from turnkeep_client.deliveries import Callback, InvalidSignature, Notification, verify
from turnkeep_client.errors import (
    ApiError,
    Conflict,
    Forbidden,
    IdempotencyConflict,
    InvalidRequest,
    NotFound,
    RateLimited,
    RequestError,
    ServerError,
    SessionBusy,
    TurnkeepError,
    Unauthenticated,
    Unreachable,
)
from turnkeep_client.histories.restoring import Restored
from turnkeep_client.histories.sending import Imported
from turnkeep_client.inputs import attachment
from turnkeep_client.resources import Invocation, Message, Result, Session, ToolCall
from turnkeep_client.schemas import SchemaError
from turnkeep_client.specs import AgentTool
from turnkeep_client.tools import Tool, ToolError
from turnkeep_client.turn import AsyncTurn

__all__ = [
    "AgentTool",
    "Answer",
    "ApiError",
    "AsyncClient",
    "AsyncTurn",
    "Callback",
    "Client",
    "Conflict",
    "Forbidden",
    "IdempotencyConflict",
    "Imported",
    "InvalidRequest",
    "InvalidSignature",
    "Invocation",
    "Message",
    "NoAnswer",
    "NotFound",
    "Notification",
    "OutputInvalid",
    "RateLimited",
    "RequestError",
    "Restored",
    "Result",
    "SchemaError",
    "ServerError",
    "Session",
    "SessionBusy",
    "Tool",
    "ToolCall",
    "ToolError",
    "Turn",
    "TurnCancelled",
    "TurnFailed",
    "TurnIncomplete",
    "TurnInterrupted",
    "TurnWaiting",
    "TurnkeepError",
    "Unauthenticated",
    "Unreachable",
    "attachment",
    "verify",
]
