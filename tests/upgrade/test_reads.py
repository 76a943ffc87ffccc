import pytest

from tests.upgrade import reads
from tests.upgrade.ended import ENDED
from tests.upgrade.live import LIVE

pytestmark = [pytest.mark.infrastructure, pytest.mark.timeout(600)]


def test_the_release_still_serves_every_read_after_the_migration(upgrade):
    reads.assert_same(upgrade.recorded, upgrade.read_by_release)


def test_every_read_is_the_same_but_for_added_members(upgrade):
    reads.assert_same(upgrade.recorded, upgrade.read_by_working_tree)


@pytest.mark.parametrize(
    "kind",
    ["/sessions?limit=9&cursor=", "/messages?limit=3&cursor=", "page_token=", "/stream?cursor=", "transcript?cursor="],
)
def test_old_cursors_find_their_place(upgrade, kind):
    reads.assert_same(
        {read: reply for read, reply in upgrade.recorded.items() if kind in read.path}, upgrade.read_by_working_tree
    )


def test_only_the_revoked_key_is_refused(upgrade):
    for read, reply in upgrade.read_by_working_tree.items():
        assert reply.get("refused") == (401 if read.key == upgrade.keys.revoked.key else None), read.path


def test_the_upgrade_found_turns_in_every_status(upgrade):
    turns = [upgrade.recorded[upgrade.user.key, upgrade.stored[name].turn.path] for name in [*ENDED, *LIVE]]
    statuses = {"queued", "running", "waiting", "completed", "incomplete", "failed", "cancelled"}
    assert {turn["status"] for turn in turns} == statuses
