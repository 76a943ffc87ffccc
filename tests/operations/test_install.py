"""The two ways to install, each into an empty environment outside the checkout."""

import re
import subprocess
import sys

import pytest
import requests

from tests.operations.test_dev import dev, paste
from tests.support.stack import ROOT, scratch_directory

pytestmark = [pytest.mark.infrastructure, pytest.mark.timeout(600)]


def uv(*arguments):
    subprocess.run(["uv", "-q", *arguments], check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_turnkeep_runs_a_turn(source):
    with scratch_directory() as directory:
        requirement = f"turnkeep @ git+{ROOT.as_uri()}"
        if source == "wheel":
            uv("build", "--wheel", "--out-dir", directory / "dist", ROOT)
            [requirement] = directory.glob("dist/*.whl")
        uv("venv", "--no-project", "--python", sys.executable, environment := directory / "environment")
        uv("pip", "install", "--python", environment, requirement)
        assert not list(environment.glob("lib/*/site-packages/tests"))
        (directory / "app.py").write_text("raise SystemExit('a module of the user was imported')")
        with dev([environment / "bin/turnkeep"], directory) as printed:
            assert "invocation.result" in paste(printed)
            url = re.search(r"http://[\d.:]+", printed)[0]
            assert all(requests.get(f"{url}/{page}").ok for page in ("console", "docs", "openapi.json"))
