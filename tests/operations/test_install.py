"""Installing needs no compiler, and gives a turnkeep that works outside the checkout."""

import os
import re
import subprocess
import sys
import tomllib

import pytest
import requests
from packaging.specifiers import SpecifierSet

from tests.operations.test_dev import dev, paste
from tests.support.stack import ROOT, scratch_directory

pytestmark = [pytest.mark.infrastructure, pytest.mark.timeout(600)]

SUPPORTED = SpecifierSet(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"])
PYTHONS = list(SUPPORTED.filter(f"3.{minor}" for minor in range(30)))


def uv(*arguments, **variables):
    subprocess.run(["uv", "-q", *arguments], check=True, cwd=ROOT, env=os.environ | variables)


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
@pytest.mark.parametrize("python", PYTHONS)
def test_every_dependency_has_a_wheel_both_as_locked_and_at_its_newest(python, machine, tmp_path):
    platform = ["--python-version", python, "--python-platform", f"{machine}-manylinux_2_28"]
    locked, newest = tmp_path / "locked.txt", tmp_path / "newest.txt"
    # With the development group, which `uv run turnkeep dev` installs.
    uv("export", "--frozen", "--all-packages", "--all-extras", "--no-emit-workspace", "-o", locked)
    # Chosen with builds allowed, as `uv tool install` does. Otherwise uv would fall back to an older wheel.
    uv("pip", "compile", "pyproject.toml", "client/pyproject.toml", "--all-extras", *platform, "-o", newest)
    for versions in (locked, newest):
        uv("pip", "install", "--dry-run", "--no-build", "--target", tmp_path / "target", *platform, "-r", versions)


def test_the_lock_names_only_the_public_index():
    hosts = set(re.findall(r"://([^/]+)", (ROOT / "uv.lock").read_text()))
    assert hosts == {"pypi.org", "files.pythonhosted.org"}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_turnkeep_runs_a_turn(source):
    with scratch_directory() as directory:
        requirement = [f"turnkeep[otel] @ git+{ROOT.as_uri()}"]
        if source == "wheel":
            uv("build", "--wheel", "--out-dir", directory / "dist")
            [wheel] = directory.glob("dist/*.whl")
            requirement = ["--no-build", f"turnkeep[otel] @ {wheel.as_uri()}"]
        folders = {"UV_TOOL_DIR": str(directory / "tools"), "UV_TOOL_BIN_DIR": str(directory / "bin")}
        uv("tool", "install", "--python", sys.executable, *requirement, **folders)
        [packages] = directory.glob("tools/turnkeep/lib/*/site-packages")
        assert not (packages / "tests").exists()
        (directory / "app.py").write_text("raise SystemExit('a module of the user was imported')")
        with dev([directory / "bin/turnkeep"], directory) as printed:
            assert "invocation.result" in paste(printed)
            url = re.search(r"http://[\d.:]+", printed)[0]
            assert all(requests.get(f"{url}/{page}").ok for page in ("console", "docs", "openapi.json"))
