"""The record of a turn's model calls."""

from msgspec import Struct

from app.http.endpoint import Routes
from app.parts import Parts
from models.domain import views
from models.domain.scope import Scope
from models.errors import not_found
from models.storage import tries
from tasks.turn.rebuilding import ModelCallRequest, rebuild

routes = Routes("Model calls", "Each try of each model call, for an App-wide Runtime key.")
CALLS = "/invocations/<invocation_id>/model-calls"


class ModelCalls(Struct):
    items: list[views.ModelCall]


@routes.get(CALLS)
@routes.requires("read_model_calls")
@routes.response(200, ModelCalls)
def list_model_calls(parts: Parts, scope: Scope, invocation_id: str) -> ModelCalls:
    """List the tries of a turn's model calls, oldest first"""
    found = tries.of_turn(parts.db, parts.store.load_turn(scope, invocation_id).the_turn)
    return ModelCalls([views.model_call(number, one) for number, one in enumerate(found, 1)])


@routes.get(f"{CALLS}/<int:number>/request")
@routes.requires("read_model_calls")
@routes.response(200, ModelCallRequest)
def get_model_call_request(parts: Parts, scope: Scope, invocation_id: str, number: int) -> ModelCallRequest:
    """Read the request of one try

    It is rebuilt from the transcript, with placeholders for media and private reasoning.
    """
    state = parts.store.load_turn(scope, invocation_id)
    found = tries.of_turn(parts.db, state.the_turn)
    if not 1 <= number <= len(found):
        raise not_found("model call")
    with parts.rebuilding:
        return rebuild(parts.store, state, found[number - 1].record)
