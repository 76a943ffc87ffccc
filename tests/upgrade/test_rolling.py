"""An upgrade under load, as the released manual gives it: migrate, then replace each process, in any order."""

import asyncio
from collections import Counter
from contextlib import closing

import pytest

from tests.chaos import checks, installation, report
from tests.chaos.driver import drive
from tests.chaos.pace import Pace
from tests.chaos.receiver import Receiver
from tests.support.stack import COMMAND, scratch_directory, scripted_provider
from tests.upgrade.installation import Installation
from tests.upgrade.releases import PYTHON_SETTINGS, RELEASES, ReleasedTree

pytestmark = [pytest.mark.infrastructure, pytest.mark.timeout(400)]

ORDERS = {
    "workers first": ["worker1", "beat", "worker2", "serve1", "serve2"],
    "an API first": ["serve1", "worker1", "serve2", "beat", "worker2"],
}
SECONDS = 35


class Released(installation.Installation):
    has_new_features = False

    def start(self, name):
        self.stack.start(name, ANTHROPIC_API_KEY=name)


class Replacements:
    """In place of a chaos run's faults."""

    def __init__(self, stack, order):
        self.stack, self.order, self.done = stack, order, Counter()

    async def inflict(self, _, pace):
        await pace.time_for_fault(0)
        self.stack.switch_to(COMMAND)
        await asyncio.to_thread(self.stack.cli, "migrate")
        for number, name in enumerate(self.order, 1):
            await pace.time_for_fault(number)
            await asyncio.to_thread(self.stack.stop, name)
            await asyncio.to_thread(self.stack.start, name, ANTHROPIC_API_KEY=name)
            self.done[name] += 1
            assert not pace.is_over, "the load ended before the upgrade did"


def allow_for_the_release(run):
    """Its workers print a traceback as they exit, and the migration may know only the Session of a call it stored."""
    run.tracebacks = [one for one in run.tracebacks if not one.endswith("greenlet is being finalized")]
    for record in run.billed_to_no_turn:
        number = record["output_tokens"]
        for turn in (turn for turn in run.turns if turn.acks[0]["session_id"] == record["session_id"]):
            was_answered = any("finished_at" in call for call in turn.model_calls[number - 1 : number])
            if was_answered and number not in (known["output_tokens"] for known in turn.ledger):
                turn.ledger.append(record)
                break


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.version)
def tree(request):
    with scratch_directory() as directory:
        yield ReleasedTree(request.param, directory)


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
def test_old_and_new_processes_run_side_by_side(tree, order):
    receiver = Receiver(seed=1)
    with (
        asyncio.Runner() as runner,
        scratch_directory() as directory,
        scripted_provider() as provider_url,
        installation.settings(receiver.authority, provider_url) as settings,
        closing(Installation(directory, settings)) as stack,
    ):
        stack.start_postgres()
        stack.redis.start()
        stack.switch_to(tree.command, **PYTHON_SETTINGS)
        stack.cli("migrate")
        (released := Released(stack, provider_url, links={}, sabotage=())).open()
        pace = Pace(SECONDS, turns=None, faults=1 + len(order))
        run = runner.run(drive(released, receiver, 1, pace, lambda *_: Replacements(stack, order)))
    allow_for_the_release(run)
    report.show(run, violations := checks.violations(run))
    assert not violations
