"""No call runs unapproved, and no lease is given out twice."""


def approvals_kept(turn):
    recorded = [(one["tool_call_id"], one["approved"]) for one in turn.invocations[0].get("approvals", ())]
    if sorted(recorded) != sorted(turn.decisions.items()):
        yield f"decided {turn.decisions}, and the record has {recorded}"
    guarded = {call["id"] for call in turn.blocks("tool_use") if call["name"] == "pay"}
    for call_id in guarded & {body["nvoken"]["tool_call_id"] for body in turn.callbacks}:
        if not turn.decisions.get(call_id) or call_id in turn.early_callbacks:
            yield f"{call_id} was called back without its approval"


def leased_once(turn):
    if len(set(turn.leases)) < len(turn.leases):
        yield f"two claims got the same attempt: {turn.leases}"
