import json
import shutil
from pathlib import Path

import pytest

from tests.support.api import Script
from tests.support.stack import ROOT

pytestmark = [pytest.mark.infrastructure, pytest.mark.timeout(600)]


def test_the_released_client_runs_the_released_docs_and_examples(upgrade, authority):
    installation = upgrade.installation
    given = {
        "url": installation.url(),
        "command": installation.command,
        "root": str(ROOT),
        "settings": installation.settings,
        "provider_url": Script.provider_url,
        "certificate": authority.cert_pem.bytes().decode(),
        "private_key": authority.private_key_pem.bytes().decode(),
    }
    shutil.copy(Path(__file__).with_name("released_conftest.py"), upgrade.tree.path / "tests/conftest.py")
    files = ["tests/client/test_docs.py", "tests/client/test_examples.py"]
    done = upgrade.tree.pytest(*files, UPGRADED_INSTALLATION=json.dumps(given))
    assert done.returncode == 0, done.stdout + done.stderr
