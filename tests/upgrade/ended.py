"""One of everything that a turn leaves behind when it ends."""

import base64
import hashlib
import io
import json

from PIL import Image

from tests.support.api import LOOKUP, MODELS, Script, calling
from tests.support.peers import reply
from tests.upgrade.keys import TENANT
from tests.upgrade.user import Stored, Things

ENDED = Things()

TOOLS = {"tools": [LOOKUP]}
OUTPUT = {"structured_output": {"schema": {"type": "object", "properties": {"z": {"type": "integer"}}}}}
AWKWARD_JSON = {"z": "a\0b", "big": 2**70 + 1, "a": [1.5, None, True, "é😀"], "m": {"y": 1, "b": 2}}


def text(words):
    return {"type": "text", "text": words}


def medium(kind, media_type, form, **more):
    Image.effect_noise((64, 64), 100).save(saved := io.BytesIO(), form)
    source = {"media_type": media_type, "data": base64.b64encode(saved.getvalue()).decode()}
    return {"type": kind, "source": source, **more}


def submitting(output):
    return {"tools": [{"name": "nvoken_submit_output", "input": output}]}


def signature(words):
    """As the scripted provider signs reasoning."""
    return hashlib.sha256(words.encode()).hexdigest()


@ENDED.add_for(*MODELS)
def completed(user, provider):
    script = Script(calling("lookup", say="Looking."), {"say": "On its way."})
    turn = user.admit([text("Where is it?"), text(script.text)], provider=provider, spec=TOOLS)
    turn.answer(content="left the depot")
    return Stored(turn.finish(), recalled=["Looking.", "o-0", "left the depot", "On its way."])


@ENDED.add
def interrupted(user):
    turn = user.admit(Script(calling("lookup", say="Looking.")), spec=TOOLS)
    calls = turn.pending_calls()
    turn.post("interrupt")
    return Stored(turn, ("completed", "interrupted"), recalled=["Looking.", *calls])


@ENDED.add
def incomplete(user):
    turn = user.run(Script({"say": "Once upon", "stop": "max_tokens"}))
    return Stored(turn, ("incomplete", "max_output_tokens"), recalled=["Once upon"])


@ENDED.add
def cancelled(user):
    turn = user.admit(Script(calling("lookup", say="Looking.")), spec=TOOLS)
    calls = turn.pending_calls()
    turn.nudge("Never read.")
    turn.post("cancel")
    return Stored(turn, ("cancelled", None), forgotten=["Looking.", "Never read.", *calls])


@ENDED.add
def failed(user):
    first = user.run(Script({"say": "Hello."}))
    turn = user.run([text("Refused."), text(Script({"fail": [400]}).text)], session_id=first.session_id)
    return Stored(turn, ("failed", "provider_error"), recalled=["Hello."], forgotten=["Refused."])


@ENDED.add
def structured_output(user):
    turn = user.run(Script(submitting({"z": 1, "a": "filed"}), {"say": "Done."}), spec=OUTPUT)
    return Stored(turn, recalled=["filed", "Done."])


@ENDED.add
def review(user):
    spec = {"outcome": {"description": "A plan", "rubric": "Has dates."}}
    turn = user.run(Script({"say": "Draft."}, {"say": "Final."}), spec=spec)
    return Stored(turn, recalled=["Draft.", "Final."], forgotten=["Has dates."])


@ENDED.add
def drained_nudge(user):
    turn = user.admit(Script(calling("lookup"), {"say": "Done."}), spec=TOOLS)
    turn.wait_for("waiting")
    turn.nudge("Hurry.", idempotency_key="nudge")
    turn.answer()
    return Stored(turn.finish(), recalled=["shipped", "Hurry.", "Done."])


@ENDED.add_for("anthropic", "openai", "google")
def media(user, provider):
    blocks = [medium("image", "image/png", "PNG"), medium("document", "application/pdf", "PDF", title="a.pdf")]
    turn = user.run([*blocks, text("Read these.")], provider=provider)
    return Stored(turn, recalled=[block["source"]["data"] for block in blocks])


@ENDED.add_for("anthropic", "openai", "xai", "google")
def reasoning(user, provider):
    script = Script(calling("lookup", thinking="Let me think."), {"say": "Done."})
    turn = user.admit(script, provider=provider, spec=TOOLS)
    turn.answer()
    signed = "lookup" if provider == "google" else "Let me think."  # Gemini keeps only a signature, on the call
    return Stored(turn.finish(), recalled=[signature(signed)])


@ENDED.add
def web_search(user):
    search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "tides"}}
    found = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [{"encrypted_content": "PAGE"}]}
    cited = {"type": "web_search_result_location", "url": "https://example.com/", "title": "T", "cited_text": "c"}
    step = {"blocks": [search, found], "say": "High.", "citations": [cited | {"encrypted_index": "INDEX"}]}
    turn = user.run(Script(step), spec={"provider_tools": [{"type": "web_search", "web_search": {}}]})
    return Stored(turn, recalled=["tides", "PAGE", "INDEX"])


@ENDED.add
def summary(user):
    """The newest script in a transcript writes its summary, so one that is written again lacks the gist."""
    blocks = [text("Long ago. " * 2000), text(Script({"say": "The gist."}).text)]
    first = user.run(blocks, session_options={"compaction": {"trigger_tokens": 4096}})
    turn = user.run(script := Script({"say": "Lately."}), session_id=first.session_id)
    return Stored(turn, recalled=["The gist.", "Lately."], forgotten=["Long ago."], script=script)


@ENDED.add
def metadata_and_retention(user):
    options = {"metadata": {"z": "last", "a": "first"}, "retention": {"ttl_seconds": 86400}}
    labels = {"agent_key": "support", "tenant_key": TENANT, "user_key": "ann", "session_key": "ticket-71"}
    turn = user.run(session_options=options, metadata={"z": "1", "a": "2"}, **labels)
    user.expect(200, "PATCH", turn.session_path, {"metadata": {"m": "patched"}})
    return Stored(turn, recalled=["hello", "ok"])


@ENDED.add
def awkward_json(user):
    script = Script({"say": "A \0 said.", "tools": [{"name": "lookup", "input": AWKWARD_JSON}]}, {"say": "Done."})
    turn = user.admit([text("A \0 asked."), text(script.text)], spec=TOOLS | {"instructions": "A \0 told."})
    turn.answer(content=AWKWARD_JSON)
    as_text = json.dumps(AWKWARD_JSON, separators=(",", ":"), ensure_ascii=False)
    return Stored(turn.finish(), recalled=["A \0 asked.", "A \0 said.", "a\0b", as_text])


@ENDED.add
def failed_notification(user):
    receiver = user.receiver(reply(status=410))
    turn = user.run(notify={"url": receiver.url})
    receiver.endpoint.wait_for()
    return Stored(turn, receiver=receiver)


@ENDED.add
def pending_notification(user):
    receiver = user.receiver(reply(status=503))
    turn = user.run(notify={"url": receiver.url})
    receiver.endpoint.wait_for()
    return Stored(turn, receiver=receiver)
