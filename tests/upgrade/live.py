"""One turn in each state that an upgrade can find it in."""

from tests.support.api import LOOKUP, Script, calling, unique, until
from tests.support.peers import hang, reply
from tests.upgrade.ended import OUTPUT, TOOLS, submitting
from tests.upgrade.keys import ASKING_FOR
from tests.upgrade.user import Stored, Things

LIVE = Things()

DONE = {"say": "Done."}
MCP_AUTHORIZATION = "Bearer of-the-mcp-server"
# A tenant may fill three quarters of a worker, so three running turns keep its next one queued.
WORKER_TURNS, BUSY_TENANT = 4, "busy"


def waiting(user, script, recalled=("shipped", "Done."), spec=None, **members):
    turn = user.admit(script, spec=TOOLS | (spec or {}), **members)
    turn.wait_for("waiting")
    return Stored(turn, recalled=recalled, carry_on=turn.answer, script=script)


def running(user, *later_steps, **expected):
    script = Script({"say": "Half way.", "gate": True}, *later_steps)
    turn = user.admit(script, tenant_key=BUSY_TENANT)
    until(turn.frames(), "output_text.delta")
    return Stored(turn, carry_on=script.open_gate, script=script, **expected)


@LIVE.add
def waiting_for_one_of_two_calls(user):
    stored = waiting(user, Script(calling("lookup", "lookup"), DONE), ["answered early", "shipped", "Done."])
    turn = stored.turn
    cursor = until(turn.frames(), "invocation.update")[-1].id
    session_cursor = user.get(f"{turn.session_path}/transcript")["resume_cursor"]
    user.bookmarks += [
        f"{turn.path}/stream?cursor={cursor}",
        f"{turn.session_path}/transcript?cursor={session_cursor}",
        f"{turn.session_path}/transcript/stream?cursor={session_cursor}",
    ]
    turn.answer(turn.pending_calls()[0], content="answered early")
    return stored


@LIVE.add
def waiting_with_a_pending_nudge(user):
    stored = waiting(user, Script(calling("lookup"), DONE), ["shipped", "Hurry.", "Done."])
    stored.turn.nudge("Hurry.", idempotency_key="nudge")
    return stored


@LIVE.add
def waiting_with_its_output_submitted(user):
    return waiting(user, Script(submitting({"z": 1}), calling("lookup"), DONE), spec=OUTPUT)


@LIVE.add
def waiting_with_one_iteration_left(user):
    script = Script(calling("lookup"), calling("lookup", insist=True))
    stored = waiting(user, script, ["shipped"], spec={"limits": {"max_iterations": 2}})
    stored.ending = ("incomplete", "max_iterations")
    return stored


@LIVE.add_for(*ASKING_FOR)
def waiting_with(user, provider_key):
    return waiting(user, Script(calling("lookup"), DONE), **ASKING_FOR[provider_key])


@LIVE.add
def waiting_between_mcp_calls(user):
    def adding(a, b):
        return {"tools": [{"name": "s__add", "input": {"a": a, "b": b, "tag": tag}}]}

    tag, server = unique(), {"name": "s", "url": user.mcp_url, "headers": {"Authorization": MCP_AUTHORIZATION}}
    script = Script(adding(1000, 234), calling("lookup"), adding(5000, 678), DONE)
    spec = {"mcp_servers": [server], "limits": {"max_iterations": 4}}
    return waiting(user, script, ["1234", "shipped", "5678"], spec, metadata={"mcp_tag": tag})


@LIVE.add
def running_a_model_call(user):
    return running(user, recalled=["Half way."])


@LIVE.add
def running_with_a_pending_nudge(user):
    stored = running(user, DONE, recalled=["Hurry."])
    stored.turn.nudge("Hurry.")
    return stored


@LIVE.add
def running_and_asked_to_stop(user):
    stored = running(user, ending=("completed", "interrupted"))
    stored.turn.post("interrupt")
    return stored


@LIVE.add
def queued(user):
    return Stored(user.admit(Script(DONE), tenant_key=BUSY_TENANT), recalled=["Done."])


@LIVE.add
def waiting_for_a_callback(user):
    """Last, and left hanging, because its five attempts must outlast the release's worker."""
    receiver = user.receiver(hang, reply({"content": "paid in full"}))
    tool = LOOKUP | {"mode": "callback", "callback": {"url": receiver.url}}
    turn = user.admit(script := Script(calling("lookup"), DONE), spec={"tools": [tool]})
    receiver.endpoint.wait_for()
    return Stored(turn, recalled=["paid in full", "Done."], script=script, receiver=receiver)
