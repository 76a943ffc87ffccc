"""Many callers in one statement, on real Postgres: each must get what it would have got alone."""

from contextlib import closing
from functools import partial

import gevent
import psycopg2
import pytest

from models.domain.blocks import Text
from models.errors import Conflict, Locked, Refusal, Unavailable
from models.storage.convoys import Convoys


@pytest.fixture
def sizes(runtime, monkeypatch):
    """Of the convoys that have left. This process is not patched, so a statement is made to yield."""
    sent = []

    def run(query, riders):
        sent.append(len(riders))
        gevent.sleep(0)
        return runtime.db._for_riders(query, riders)

    monkeypatch.setattr(runtime.db, "_convoys", Convoys(run))
    return sent


def at_once(*calls):
    """What each returns, or the type of what it raises. The first goes alone, and the rest meet it."""

    def outcome(call):
        try:
            return call()
        except Exception as error:
            return type(error)

    return [greenlet.get() for greenlet in [gevent.spawn(outcome, call) for call in calls]]


@pytest.fixture
def saying(store):
    def commit(turn, text):
        change = store.change(store.load_turn(None, turn.id))
        change.of(change.before.the_turn).append("assistant", [Text(text)])
        return partial(store.commit, change)

    return commit


def said(stack, turns):
    query = "SELECT content->0->>'text' FROM messages WHERE invocation_id = %s AND role = 'assistant'"
    return ["+".join(text for (text,) in stack.sql(query, turn.id)) for turn in turns]


def test_each_reader_gets_its_own_row(store, admit, sizes):
    ids = [admit().id for _ in range(3)]
    sizes.clear()
    found = at_once(*(partial(store.load_turn, None, id) for id in [ids[0], ids[2], "inv_none", ids[1], ids[2]]))
    assert [one if one is Refusal else one.turn.id for one in found] == [ids[0], ids[2], Refusal, ids[1], ids[2]]
    assert sizes == [1, 4]


def test_a_stale_change_writes_nothing_and_the_others_land(stack, admit, saying, sizes):
    turns = [admit() for _ in range(4)]
    commits = [saying(turn, text) for turn, text in zip(turns, "abcd", strict=True)]
    saying(turns[2], "first")()
    sizes.clear()
    assert at_once(*commits) == [None, None, Conflict, None]
    assert (said(stack, turns), sizes) == (["a", "b", "first", "d"], [1, 3])


def test_of_two_changes_to_one_session_only_one_lands(stack, admit, saying, sizes):
    other, turn = admit(), admit()
    outcomes = at_once(saying(other, "x"), saying(turn, "a"), saying(turn, "b"))
    assert (outcomes, said(stack, [turn])) in [([None, None, Conflict], ["a"]), ([None, Conflict, None], ["b"])]


def test_a_race_for_a_key_does_not_refuse_the_others(admit, sizes):
    admit()
    keys = ["a", "twice", "twice", "b", "c"]
    turns = at_once(*(partial(admit, idempotency_key=key) for key in keys))
    assert [turn.idempotency_key for turn in turns] == keys
    assert (len({turn.id for turn in turns}), max(sizes) > 1) == (4, True)


def test_a_locked_session_keeps_nobody_else_from_committing(stack, admit, saying, sizes):
    turns = [admit() for _ in range(4)]
    commits = [saying(turn, text) for turn, text in zip(turns, "abcd", strict=True)]
    with closing(psycopg2.connect(stack.postgres.url)) as holder:
        holder.cursor().execute("SELECT FROM sessions WHERE id = %s FOR UPDATE", [turns[3].session_id])
        *others, locked = at_once(*commits)
    assert (others, issubclass(locked, Unavailable), locked is Locked) == ([None] * 3, True, False)
    assert said(stack, turns) == ["a", "b", "c", ""]


def test_after_a_lost_answer_nobody_is_sent_again():
    """The commit may have landed, which only each rider can find out."""
    sent = []

    def run(_, riders):
        sent.append(len(riders))
        gevent.sleep(0)
        raise Unavailable("gone")

    convoys = Convoys(run)
    assert at_once(*(partial(convoys.ride, "query", id, {"rows": "{}"}) for id in "abc")) == [Unavailable] * 3
    assert sent == [1, 2]
