"""Admitting a child, from its parent's spec and secrets."""

from functools import partial

from models.access import credentials
from models.access.credentials import Selection
from models.admission.request import Occasion, TurnRequest
from models.domain.blocks import Text
from models.domain.delegation import Delegation, Parent
from models.domain.spec import AgentTool
from models.domain.turns import Call, Turn
from models.storage import delegations
from models.storage.database import Database
from models.storage.store import Store


def request_for(store: Store, parent: Turn, call: Call) -> TurnRequest:
    """Whoever pays for the parent pays for the child. Raises InvalidToken."""
    declared = zip(store.spec(parent).tools, store.spec_as_sent(parent.spec_id)["tools"], strict=True)
    [(agent, as_sent)] = (
        (tool.agent, sent["agent"]) for tool, sent in declared if isinstance(tool, AgentTool) and tool.name == call.name
    )
    secrets, sources, prefix = credentials.unseal(parent), parent.progress.key_sources, f"{call.name}/"
    return TurnRequest(
        agent_key=agent.agent_key,
        user_key=parent.speaker,
        content=[Text(call.input["input"])],
        media={},
        spec=agent.spec,
        spec_as_sent=as_sent["spec"],
        mcp_headers={
            name.removeprefix(prefix): given for name, given in secrets.mcp_headers.items() if name.startswith(prefix)
        },
        metadata=parent.metadata,
        credentials=[Selection(name, sources[name], secrets.keys.get(name)) for name in agent.spec.providers_of_tree],
        traceparent=parent.progress.traceparent,
    )


def occasion(db: Database, link: Delegation, call: Call) -> Occasion:
    record = partial(delegations.record_start, db, link)
    return Occasion(record, parent=Parent(link.parent_id, call.id), allotment=call.allotment)
