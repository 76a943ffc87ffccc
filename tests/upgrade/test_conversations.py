"""What the release stored can be forked, edited and read in the new ways."""

import hashlib

import pytest

from tests.conversations.support import Chat

pytestmark = [pytest.mark.infrastructure, pytest.mark.timeout(600)]


def forks(upgrade, kind):
    found = [Chat.of(stored.finished).fork() for name, stored in upgrade.stored.items() if name.startswith(kind)]
    assert found
    return found


def test_media_are_shared_with_a_fork(upgrade):
    for fork in forks(upgrade, "media"):
        digests = [block["digest"] for block in fork.messages()[0]["content"] if "digest" in block]
        files = [fork.api.send("GET", f"{fork.path}/media/{digest}").content for digest in digests]
        assert digests and [f"sha256:{hashlib.sha256(file).hexdigest()}" for file in files] == digests


def test_reasoning_can_be_read_where_the_release_kept_its_words(upgrade):
    kinds = [
        {block["type"] for one in fork.messages(include="reasoning") for block in one["content"]}
        for fork in forks(upgrade, "reasoning")
    ]
    assert sum("thinking" in each for each in kinds) >= 2


def test_a_summary_goes_to_a_fork_and_leaves_with_an_edit(upgrade):
    for kept, edited in zip(forks(upgrade, "summary"), forks(upgrade, "summary"), strict=True):
        assert "The gist." in kept.sent_next()
        edited.api.run("anew", replaces=edited.messages()[0]["invocation_id"])
        assert "The gist." not in edited.sent_next()
