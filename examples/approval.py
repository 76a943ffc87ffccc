"""A refund that waits for a person. No process need run in the meantime, and any of them may be restarted.

python examples/approval.py work                                    (the only one that can pay)
python examples/approval.py ask "Refund order 1042, 30 dollars."
python examples/approval.py list
python examples/approval.py approve TURN_ID CALL_ID [REASON]        (or: deny)
"""

import getpass
import os
import sys

from turnkeep_client import Client, Invocation, Tool, ToolCall, Turn
from turnkeep_client.frames import InvocationUpdate

MODEL, AGENT = os.environ.get("TURNKEEP_MODEL", "anthropic/claude-sonnet-5"), "refunds"


def refund(order_id: str, dollars: float, call: ToolCall) -> str:
    """Pay a refund."""
    # A call can come twice, under the same ID. Give that to your payment provider as its idempotency key.
    print(f"Paying {dollars} for order {order_id}, as {call.id}", flush=True)
    return "paid"


REFUND = Tool(refund, approval=True)


def show_approvals(turn: Invocation) -> None:
    for call in turn.pending_approvals:
        print(f"Needs approval: {call.input} {turn.id} {call.id}")


def report(turn: Turn) -> None:
    """Follows the turn, through the worker's calls, until it ends or needs a person."""
    for frame in turn.events(deltas=False):
        if isinstance(frame, InvocationUpdate) and frame.invocation.pending_approvals:
            return show_approvals(frame.invocation)
    print(turn.answer().text)


with Client() as client:
    match sys.argv[1:]:
        case ["work"]:
            client.serve([REFUND], agent_key=AGENT)
        case ["ask", question]:
            report(client.start(question, model=MODEL, agent_key=AGENT, tools=[REFUND.declaration()]))
        case ["list"]:
            for invocation in client.list_invocations(agent_key=AGENT, status="waiting"):
                show_approvals(invocation)
        case ["approve" | "deny" as verdict, turn_id, call_id, *reason]:
            turn = client.attach(turn_id)
            decide = turn.approve if verdict == "approve" else turn.deny
            decide(call_id, by=getpass.getuser(), reason=" ".join(reason) or None)
            report(turn)
        case _:
            sys.exit(__doc__)
