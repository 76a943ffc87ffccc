import gevent
from gevent.event import Event

from tasks.worker.slots import Slots


def test_a_busy_lane_leaves_room_and_the_least_busy_goes_next():
    slots, started, finish = Slots(total=4, per_lane=3), [], {}

    def offer(*names):
        for name in names:
            finish.setdefault(name, Event())
            gevent.spawn(slots.run, name[0], name, lambda name=name: (started.append(name), finish[name].wait()))
        gevent.idle()

    offer("a1", "a2", "a3", "a4", "a4", "b1", "c1")
    assert started == ["a1", "a2", "a3", "b1"]
    for name in ("a1", "a2", "a3"):
        finish[name].set()
        gevent.idle()
    assert started[4:] == ["c1", "a4"]
