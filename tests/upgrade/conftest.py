from contextlib import closing

import pytest

from tests.support.mcp_server import mcp_server
from tests.support.stack import scratch_directory
from tests.upgrade.installation import Installation
from tests.upgrade.releases import RELEASES, ReleasedTree
from tests.upgrade.upgrade import SETTINGS, Upgrade


@pytest.fixture(scope="package", params=RELEASES, ids=lambda release: release.version)
def upgrade(request, base_settings, authority, endpoint):
    with (
        scratch_directory() as directory,
        mcp_server(authority.issue_cert("localhost"), json_response=True) as mcp_url,
        closing(Installation(directory, base_settings | SETTINGS)) as installation,
    ):
        tree = ReleasedTree(request.param, directory)
        installation.start_postgres()
        installation.redis.start()
        yield Upgrade(request.param, tree, installation, endpoint, mcp_url)
