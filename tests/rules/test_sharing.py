"""How one process shares its time and its room."""

import gevent
import pytest

from app.http import shares
from app.http.shares import Shares
from models.domain import pacing
from models.domain.scope import Scope
from models.errors import Unavailable

A, B = (Scope("key", app, "Runtime") for app in "ab")


def test_an_app_cannot_take_every_permit_and_gets_one_that_comes_free():
    permits = Shares(2)
    first, second = permits.take(A, 1), gevent.spawn(permits.take, A, 1)
    gevent.idle()
    permits.give_back(permits.take(B, 1))
    assert not second.ready()
    permits.give_back(first)
    assert second.get(timeout=5)


def test_a_caller_that_gives_up_is_granted_nothing(monkeypatch):
    monkeypatch.setattr(shares, "QUEUE_SECONDS", 0)
    permits = Shares(1)
    held = permits.take(A, 1)
    with pytest.raises(Unavailable):
        permits.take(B, 1)
    permits.give_back(held)
    permits.take(A, 1)


@pytest.mark.parametrize(("slice_seconds", "gives_way"), [(-1, True), (60, False)])
def test_work_gives_way_only_once_its_slice_is_spent(monkeypatch, slice_seconds, gives_way):
    monkeypatch.setattr(pacing, "SLICE_SECONDS", slice_seconds)
    other = gevent.spawn(int)
    pacing.breathe()
    pacing.breathe()
    assert other.ready() == gives_way
