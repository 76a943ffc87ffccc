"""A cloud's token is renewed once for all calls, and ahead of need."""

import time

import gevent
import pytest
import time_machine
from gevent.pool import Group
from gevent.queue import Queue

from tasks.providers.clouds import credentials
from tasks.providers.clouds.credentials import Chain, Credential, Grant, Renewer
from tasks.providers.failures import ProviderError


class HeldChain(Chain):
    """Answers with what the test gives it, when it does."""

    def __init__(self):
        self.answers, self.asked = Queue(), 0

    def fetch(self):
        self.asked += 1
        if isinstance(answer := self.answers.get(), Exception):
            raise answer
        return Grant(Credential(answer), time.time() + 3600)

    def is_outage(self, error):
        return False


def test_calls_share_one_fetch_which_outlives_the_call_that_began_it():
    renewer = Renewer(chain := HeldChain(), Group())
    first, *others = (gevent.spawn(renewer.current) for _ in range(5))
    gevent.idle()
    first.kill()
    chain.answers.put("one")
    assert {other.get(timeout=5).secret for other in others} == {"one"} and chain.asked == 1


@pytest.mark.parametrize(("answer", "then"), [("two", "two"), (OSError(), "one")])
def test_a_token_that_is_still_good_serves_during_its_renewal_and_after_one_that_fails(answer, then):
    renewer = Renewer(chain := HeldChain(), running := Group())
    chain.answers.put("one")
    renewer.current()
    with time_machine.travel(time.time() + 3500):
        assert renewer.current().secret == "one"
        chain.answers.put(answer)
        running.join()
        assert renewer.current().secret == then
        assert chain.asked == 2 and not running


def test_a_chain_that_never_answers_is_an_outage(monkeypatch):
    monkeypatch.setattr(credentials, "FETCH_SECONDS", 0.01)
    with pytest.raises(ProviderError, match="OUTAGE"):
        Renewer(HeldChain(), Group()).current()
