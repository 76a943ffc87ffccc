"""A Stack whose commands and services can be those of a release."""

import signal
import subprocess

from tests.support.environment import clean_environment
from tests.support.stack import COMMAND, Stack


class Installation(Stack):
    def __init__(self, directory, settings):
        super().__init__(directory, settings)
        self.command, self._own_settings = COMMAND, self.settings

    def switch_to(self, command, **settings):
        """For what starts from now on. Running services stay as they are."""
        self.command, self.settings = command, self._own_settings | settings

    def cli(self, *arguments, stdin=""):
        environment = clean_environment() | self.settings
        done = subprocess.run([*self.command, *arguments], input=stdin, capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def start(self, *names, **settings):
        """Not in the working tree, whose celeryconfig.py 0.1.0 would load."""
        super().start(*names, command=self.command, cwd=self.directory, **settings)

    def stop(self, name):
        self.processes[name].send_signal(signal.SIGTERM)
        self.processes[name].wait(20)
        del self.processes[name]

    @property
    def schema(self):
        return self.sql("SELECT version_num FROM alembic_version")[0][0]
