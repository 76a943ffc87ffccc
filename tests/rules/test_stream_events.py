"""From a reply's previews to typed events, and from those to the contract's frames."""

import json
from types import SimpleNamespace

import pytest

from app.streams import events
from app.streams.contract import ContractEncoder
from app.streams.recent import Gap, Recent
from app.streams.stream import Stream
from models.domain.sessions import START
from tasks.bus.backlog import Backlog
from tasks.bus.signals import BlockHead, Preview, TryId

WORDS, CALL = BlockHead(0, "text"), BlockHead(1, "tool_call", "tcal_1", "lookup")
REPLY = [
    (WORDS, {"begins": True}),
    (WORDS, {"text": "One "}),
    (WORDS, {"text": "moment.", "ends": True}),
    (CALL, {"begins": True}),
    (CALL, {"text": '{"id":'}),
    (CALL, {"text": "1}"}),
    (CALL, {"ends": True}),
]


class Previews(Stream):
    read = apply = None


def previews(steps, retry=0):
    made, ids = [], {"session_id": "s", "invocation_id": "i", "attempt": 1, "iteration": 1, "sequence": 0}
    for block, step in steps:
        offset = made[-1].next_offset if made else 0
        made.append(Preview(**ids, try_id=TryId(0, retry), offset=offset, block=block, **step))
    return made


def events_of(items):
    stream = Previews("s", START)
    stream.advance(START, SimpleNamespace(id="i", attempt=1, status="running"), replaces_previews=False)
    for item in items:
        stream.take(item)
    return stream.events


def outline(told):
    return [(type(event), event.block, getattr(event, "text", None)) for event in told]


def frames_of(items):
    encoder = ContractEncoder("s", "i")
    wire = b"".join(map(encoder.encode, events_of(items)))
    sent = [json.loads(line[6:]) for line in wire.splitlines() if line.startswith(b"data: ")]
    return [frame.get("text", frame["type"]) for frame in sent]


def test_blocks_have_boundaries_and_arguments_arrive_in_pieces():
    assert outline(events_of(previews(REPLY))) == [
        (events.BlockBegan, WORDS, None),
        (events.BlockGrew, WORDS, "One "),
        (events.BlockGrew, WORDS, "moment."),
        (events.BlockEnded, WORDS, None),
        (events.BlockBegan, CALL, None),
        (events.BlockGrew, CALL, '{"id":'),
        (events.BlockGrew, CALL, "1}"),
        (events.BlockEnded, CALL, None),
    ]


@pytest.mark.parametrize("missed", range(len(REPLY) + 1))
def test_a_late_listener_gets_the_same_blocks(missed):
    recent, sent = Recent(), previews(REPLY)
    for preview in sent[:missed]:
        recent.take(preview)
    told = outline(events_of([*recent.of("s"), *sent[missed:]]))
    assert [(kind, block) for kind, block, text in told if not text] == [
        (kind, block) for block in (WORDS, CALL) for kind in (events.BlockBegan, events.BlockEnded)
    ]
    assert "".join(text or "" for *_, text in told) == 'One moment.{"id":1}'


@pytest.mark.parametrize("heard", range(len(REPLY) - 1))
@pytest.mark.parametrize("is_forgotten", [False, True])
def test_a_replay_fills_a_gap_and_repeats_nothing(heard, is_forgotten):
    recent, sent = Recent(), previews(REPLY)
    backlog = Backlog(sent[0])
    for preview in sent[1:]:
        backlog.add(preview)
    told = list(map(recent.take, sent[:heard]))
    with pytest.raises(Gap):
        recent.take(sent[heard + 1])
    told += filter(None, map((Recent() if is_forgotten else recent).take, backlog.so_far()))
    built = outline(events_of(told))
    assert ("".join(text or "" for *_, text in built), sum(not text for *_, text in built)) == (
        'One moment.{"id":1}',
        4,
    )


def test_the_contract_shows_only_the_words():
    assert frames_of(previews(REPLY)) == ["One ", "moment."]


def test_a_gap_is_told_once_and_ends_the_calls_previews():
    sent = previews(REPLY)
    assert frames_of(sent[:1] + sent[2:]) == ["stream.resync"]


def test_a_new_try_withdraws_words_that_were_shown_and_nothing_else():
    again = previews(REPLY, retry=1)
    assert frames_of(previews(REPLY[:2]) + again) == ["One ", "stream.resync", "One ", "moment."]
    assert frames_of(previews(REPLY[3:]) + again) == ["One ", "moment."]
