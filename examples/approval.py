"""A refund that waits for a person. No process runs in the meantime: the turn's ID is all there is to keep.

python examples/approval.py ask "Refund order 1042, 30 dollars."
python examples/approval.py approve TURN_ID CALL_ID    (or: deny)
"""

import os
import sys

from turnkeep_client import Client, Tool, Turn, TurnWaiting

MODEL = os.environ.get("TURNKEEP_MODEL", "anthropic/claude-sonnet-5")


def approve_refund(order_id: str, dollars: float) -> None:
    """Ask a person whether this refund may be paid."""


def report(turn: Turn) -> None:
    try:
        print(turn.answer().text)
    except TurnWaiting as waiting:
        for call in waiting.calls:
            print(f"Needs approval: {call.input} {turn.id} {call.id}")


with Client() as client:
    match sys.argv[1:]:
        case ["ask", question]:
            # Only the declaration, so the client leaves these calls unanswered.
            tools = [Tool(approve_refund).declaration()]
            report(client.start(question, model=MODEL, instructions="Every refund needs approval.", tools=tools))
        case ["approve" | "deny" as verdict, turn_id, call_id]:
            turn = client.attach(turn_id)
            turn.submit(call_id, {"approved": verdict == "approve"})
            report(turn)
        case _:
            sys.exit(__doc__)
