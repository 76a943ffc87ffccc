"""Gathers the commands, and turns what they can expect to go wrong into one line."""

import sys

import click

from app.cli import admin, dev, models, services, status
from models.errors import Refusal, Unavailable
from models.settings import SettingError


@click.group(
    commands=[dev.dev, *services.COMMANDS, status.status, models.models, *admin.COMMANDS],
    context_settings={"max_content_width": 100},
)
@click.version_option(package_name="turnkeep")
def turnkeep() -> None:
    """Runs AI agent turns durably: each one ends exactly once, whatever crashes."""


def run() -> None:
    try:
        turnkeep(prog_name="turnkeep")
    except (SettingError, Refusal) as error:
        sys.exit(str(error))
    except Unavailable as error:
        sys.exit(f"DATABASE_URL: cannot reach Postgres: {' '.join(str(error).split())}")
