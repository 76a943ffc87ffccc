"""The real AI SDK, in both versions, and the real AG-UI client. The cases are in `js/`."""

import os
import subprocess

import pytest

from tests.browsers.support import installed
from tests.conversations.support import IMAGE
from tests.support.api import Script
from tests.support.stack import ROOT

pytestmark = [pytest.mark.infrastructure, pytest.mark.timeout(300)]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return installed("tests/browsers/js", tmp_path_factory.mktemp("front-ends"))


@pytest.mark.parametrize("protocol", ["ai-sdk", "ag-ui"])
def test_the_stock_client(api, project, protocol):
    given = {"TURNKEEP_URL": api.url, "TURNKEEP_API_KEY": api.key, "PROVIDER_URL": Script.provider_url}
    given |= {"PIXELS": IMAGE["source"]["data"], "HELPER": (ROOT / "client/js/index.js").as_uri()}
    command = [
        "node",
        "--test",
        "--test-force-exit",
        "--test-timeout=120000",
        "--test-reporter=spec",
        f"{protocol}.test.js",
    ]
    done = subprocess.run(command, cwd=project, env=os.environ | given, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
