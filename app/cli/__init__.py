"""The `turnkeep` command."""

import signal
import sys

from models import imports


def main() -> None:
    if sys.argv[1:2] in (["worker"], ["beat"]) and not sys.stdout.isatty():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # there is nothing to reload
    if sys.argv[1:2] in (["worker"], ["models"]):  # before anything imports the modules that gevent replaces
        from gevent import monkey

        monkey.patch_all()
    imports.when_needed("app.cli.commands").turnkeep(prog_name="turnkeep")
