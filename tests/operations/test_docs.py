"""Keeps the manual true."""

import json
import re
import subprocess

import click
import pytest

from app.cli.commands import turnkeep
from models import catalog
from models.catalog import models_file
from models.settings import Settings, variable
from tests.support.api import Script, turn_body
from tests.support.environment import only_settings
from tests.support.mcp_server import mcp_server
from tests.support.stack import ROOT

PAGES = {path: path.read_text() for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])}
REQUESTS = [sample for text in PAGES.values() for sample in re.findall(r"```json request\n(.*?)```", text, re.DOTALL)]


def rows(page):
    lines = PAGES[ROOT / "docs" / page].splitlines()
    return [
        [cell.strip().replace("`", "") for cell in line.split("|")[1:-1]] for line in lines if line.startswith("| `")
    ]


def test_every_setting_is_listed_with_its_default():
    def shown(field):
        return "" if field.is_required() or field.default in (None, []) else str(field.default).lower()

    expected = {variable(name): shown(field) for name, field in Settings.model_fields.items()}
    assert {name: default for name, default, _ in rows("settings.md")} == expected


def leaves(command, name):
    if isinstance(command, click.Group):
        children = (command.get_command(None, child) for child in command.list_commands(None))
        return {key: value for child in children for key, value in leaves(child, f"{name} {child.name}").items()}
    return {name: ", ".join(option.opts[0] for option in command.params if isinstance(option, click.Option))}


def test_every_command_is_listed_with_its_options():
    assert {name: options for name, options, _ in rows("commands.md")} == leaves(turnkeep, "turnkeep")


@pytest.fixture(scope="module")
def mcp_url(authority):
    with mcp_server(authority.issue_cert("localhost"), json_response=True) as url:
        yield url


@pytest.mark.parametrize("sample", REQUESTS, ids=range(len(REQUESTS)))
def test_each_sample_request_runs_to_its_end(api, signing_secret, endpoint, mcp_url, sample):
    ours = sample.replace("https://example.com/mcp", mcp_url).replace('["search"]', '["add"]')
    body = turn_body() | json.loads(re.sub(r"https://example\.com/\w+", endpoint().url, ours))
    if "structured_output" in body["spec"]:
        submit = {"tools": [{"name": "nvoken_submit_output", "input": {"topic": "billing"}}]}
        body["input"] = Script(submit, {"say": "Filed."}).text
    assert api.admit_body(body).finish().ending == ("completed", "end_turn")


def test_the_readmes_request_streams_an_answer(api):
    command = re.search(r"```sh\n(curl.*?)```", PAGES[ROOT / "README.md"], re.DOTALL)[1]
    script = f"TURNKEEP_API_KEY={api.key}\n{command.replace('http://127.0.0.1:8000', api.url)}"
    streamed = subprocess.run(["sh", "-c", script], capture_output=True, text=True, timeout=30).stdout
    assert "output_text.delta" in streamed and "You said: Say hello." in streamed


@pytest.mark.infrastructure
def test_the_first_guide_runs_a_tool_and_prints_the_answer(api):
    _, *steps = re.findall(r"```sh\n(.*?)```", PAGES[ROOT / "docs/how-to/first-agent.md"], re.DOTALL)
    asked = json.dumps(Script({"tools": [{"name": "order_status", "input": {}}]}, {"say": "It has shipped."}).text)
    script = f"TURNKEEP_URL={api.url} TURNKEEP_API_KEY={api.key}\n" + "".join(steps)
    command = ["sh", "-ec", script.replace('"Where is order 1042?"', asked)]
    assert subprocess.check_output(command, text=True, timeout=60).endswith("\nIt has shipped.\n")


@pytest.mark.parametrize(
    "page", [path for path, text in PAGES.items() if "```toml" in text], ids=lambda path: path.name
)
def test_each_sample_models_file_loads(tmp_path, base_settings, page):
    for sample in re.findall(r"```toml\n(.*?)```", PAGES[page], re.DOTALL):
        (path := tmp_path / "models.toml").write_text(sample)
        with only_settings(base_settings | {"TURNKEEP_MODELS_FILE": str(path)}):
            assert set(models_file.read(path).models) <= set(catalog.cataloged())


def test_every_link_between_pages_leads_somewhere():
    for page, text in PAGES.items():
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / name).resolve() if name else page
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings
            ], anchor
