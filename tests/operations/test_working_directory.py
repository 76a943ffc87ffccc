"""The commands import nothing from the folder that they are started in."""

import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from tests.support.api import Api
from tests.support.stack import eventually

SCRIPT = Path(sys.executable).with_name("turnkeep")
OUR_NAMES = {"celeryconfig", "wsgi", "app/__init__", "tasks", "models", "gunicorn.conf"}


@pytest.mark.infrastructure
def test_an_installation_runs_in_another_projects_folder(own_stack, tmp_path):
    (tmp_path / "app").mkdir()
    imported = tmp_path / "imported"
    for name in {*OUR_NAMES, *sys.stdlib_module_names, *packages_distributions()}:
        (tmp_path / f"{name}.py").write_text(f"open({str(imported)!r}, 'a').write(__name__ + ' ')")
    stack = own_stack()
    stack.start("serve", "worker", "beat", command=[SCRIPT], cwd=tmp_path)
    eventually(lambda: imported.exists() or stack.cli("status", check=False).returncode == 0, 40)
    assert not imported.exists(), imported.read_text()
    assert Api(stack.url(), stack.api.key).run().output_text == "ok"
    assert not imported.exists(), imported.read_text()
