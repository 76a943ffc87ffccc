"""Takes the place of a release's tests/conftest.py, so that its tests call an installation that already runs."""

import json
import os
import subprocess

import pytest
import trustme

from tests.support.api import Api, Script, unique

GIVEN = json.loads(os.environ["UPGRADED_INSTALLATION"])
Script.provider_url = GIVEN["provider_url"]


def cli(*arguments):
    command = [*GIVEN["command"], *arguments]
    return subprocess.check_output(command, cwd=GIVEN["root"], env=os.environ | GIVEN["settings"], text=True).strip()


@pytest.fixture
def authority():
    return trustme.CA.from_pem(GIVEN["certificate"].encode(), GIVEN["private_key"].encode())


@pytest.fixture
def api():
    app = unique()
    return Api(GIVEN["url"], cli("keys", "create", "--app", app), app)


@pytest.fixture
def signing_secret(api):
    return cli("signing-keys", "create", "--app", api.app)
