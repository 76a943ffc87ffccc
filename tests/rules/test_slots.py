from contextlib import closing

import gevent
from gevent.event import Event

from models.settings import settings
from tasks.worker.shares import Share, Shares
from tasks.worker.slots import Holding, Slots


class Work:
    """Named by its lane's letter and a number."""

    def __init__(self, slots):
        self.slots, self.started, self.running = slots, [], {}

    def offer(self, *names, amount=1):
        for name in names:
            self.running[name] = gevent.spawn(self._run, name, amount)
        gevent.idle()

    def end(self, *names):
        for name in names:
            self.running[name].kill()
            gevent.idle()

    def _run(self, name, amount):
        with closing(Holding(self.slots, name[0])) as holding:
            holding.take(amount)
            self.started.append(name)
            Event().wait()


def test_a_busy_lane_leaves_room_and_the_least_busy_goes_next():
    work = Work(Slots(total=4, per_lane=3))
    work.offer("a1", "a2", "a3", "a4", "b1", "c1")
    assert work.started == ["a1", "a2", "a3", "b1"]
    work.end("a1", "a2", "a3")
    assert work.started[4:] == ["c1", "a4"]


def test_small_amounts_do_not_starve_a_large_one_and_one_too_large_runs_alone():
    work = Work(Slots(total=10, per_lane=10))
    work.offer("a1", amount=5)
    work.offer("b1", amount=99)
    work.offer("c1")
    assert work.started == ["a1"]
    work.end("a1")
    assert work.started == ["a1", "b1"]


def test_work_that_is_stopped_while_it_waits_leaves_nothing_held():
    work = Work(slots := Slots(total=10, per_lane=10))
    work.offer("a1", "b1", amount=6)
    work.offer("c1")
    work.end("b1")
    assert work.started == ["a1", "c1"]
    work.end("a1", "c1")
    assert slots.free == 10


def test_a_turn_lends_its_slot_unless_the_borrower_could_wait_for_its_bytes():
    shares = Shares(settings().model_copy(update={"worker_turns": 4}))
    light, heavy = Share(shares, "a"), Share(shares, "a")
    heavy.reserve(1 << 20)
    for share in (light, heavy):
        share.slot.take()
        share.lend_slot()
    assert (light.has_lent_slot, heavy.has_lent_slot, shares.turns.free) == (True, False, 3)
