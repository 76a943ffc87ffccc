import base64
import hashlib
import io
import json
import random

import pytest
from PIL import Image

from tests.support.api import LOOKUP, Script, calling, turn_body

PDF = b"%PDF-1.7\n"


def image(form="PNG", size=(2, 2)):
    Image.new("L", size).save(saved := io.BytesIO(), form)
    return saved.getvalue()


def block(content, media_type="image/png", **more):
    data = content if isinstance(content, str) else base64.b64encode(content).decode()
    kind = "document" if media_type == "application/pdf" else "image"
    return {"type": kind, "source": {"media_type": media_type, "data": data}, **more}


def with_script(script, *blocks):
    return [*blocks, {"type": "text", "text": script.text}]


@pytest.mark.parametrize("provider", ["anthropic", "openai", "google"])
def test_media_reach_the_provider_and_are_only_described_in_reads(api, provider):
    script, blocks = Script(), [block(image()), block(PDF, "application/pdf", title="a.pdf")]
    turn = api.run(with_script(script, *blocks), provider=provider)
    digest = f"sha256:{hashlib.sha256(PDF).hexdigest()}"
    described = {
        "type": "document",
        "media_type": "application/pdf",
        "bytes": len(PDF),
        "digest": digest,
        "title": "a.pdf",
    }
    assert turn.messages[0]["content"][1] == described
    for sent in (script.bodies[0], turn.then(provider=provider)):
        assert all(one["source"]["data"] in json.dumps(sent) for one in blocks)


@pytest.mark.parametrize("form", ["GIF", "JPEG", "PNG", "WEBP"])
def test_each_image_format_is_recognized(api, form):
    api.admit([block(image(form), f"image/{form.lower()}")])


@pytest.mark.parametrize(
    ("blocks", "cause"),
    [
        ([block(image("GIF"))], "is not image/png"),
        ([block(image()[:12])], "is not image/png"),
        ([block(image(), "application/pdf")], "is not application/pdf"),
        ([block(b"\xff\xd8" + b"\xff\xe2\0\2" * 30_000 + image("JPEG")[2:], "image/jpeg")], "is not image/jpeg"),
        ([block(image(size=(8001, 1)))], "8000 pixels"),
        ([block("aGk")], "base64"),
        ([block("aGk=\n")], "base64"),
        ([block("data:image/png;base64,aGk=")], "base64"),
        ([block(image())] * 9, "more than 8"),
        ([block(image() + bytes(5 << 20))], "5 MiB"),
        ([block(PDF + bytes(17 << 19), "application/pdf")] * 2, "16 MiB"),
    ],
    ids=range(11),
)
def test_bad_media_are_refused(api, blocks, cause):
    assert cause in api.refused(400, blocks)["message"]


def test_a_model_gets_only_what_it_takes(api):
    document = block(PDF, "application/pdf")
    assert api.refused(400, [document], provider="xai")["details"]["path"] == "/input/0/source/media_type"
    assert "is not shown" in json.dumps(api.run([document]).then(provider="xai"))


def test_the_largest_document_is_admitted_and_replayed(api, stack):
    script, document = Script(), block(PDF + random.Random(1).randbytes((16 << 20) - len(PDF)), "application/pdf")
    body = turn_body(with_script(script, document))
    turn = api.admit_body(body).finish()
    assert (turn.ending, api.admit_body(body).id) == (("completed", "end_turn"), turn.id)
    assert script.bodies[0]["messages"][0]["content"][0]["source"]["data"] == document["source"]["data"]
    [(stored,)] = stack.sql("SELECT sum(length(content::text)) FROM messages WHERE session_id = %s", turn.session_id)
    assert stored < 1000
    api.expect(204, "DELETE", turn.session_path)


def test_media_that_the_provider_refuses_do_not_spoil_the_session(api):
    turn = api.run(with_script(Script({"fail": [[400, "Could not process image"]]}), block(image())))
    assert turn.ending == ("failed", "input_media_rejected")
    assert len(turn.then()["messages"]) == 1


def images_in(body):
    return json.dumps(body).count('"type": "image"')


@pytest.mark.parametrize(("side", "sent"), [(2, 24), (2001, 20)])
def test_a_long_session_sends_as_many_images_as_the_provider_takes(api, side, sent):
    for _ in range(3):
        turn = api.run(with_script(script := Script(), *[block(image(size=(side, 1)))] * 8), session_key="s")
    assert (turn.output_text, [images_in(body) for body in script.bodies]) == ("ok", [sent])
    assert images_in(script.bodies[0]["messages"][-1]) == 8


@pytest.mark.parametrize(("content", "is_error"), [(image()[:40], False), (image(), True)], ids=["damaged", "error"])
def test_an_image_in_a_result_that_the_provider_would_refuse_does_not_fail_the_turn(api, content, is_error):
    turn = api.admit(script := Script(calling("lookup"), {"say": "ok"}), spec={"tools": [LOOKUP]})
    turn.answer(content=[block(content)], is_error=is_error)
    assert turn.finish().output_text == "ok" and "is not shown" in json.dumps(script.bodies[-1])
