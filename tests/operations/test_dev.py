import re
import signal
import subprocess
from contextlib import contextmanager

import psutil
import pytest

from app.cli import local_servers
from tests.support.api import Api
from tests.support.environment import clean_environment
from tests.support.stack import COMMAND, scratch_directory


@contextmanager
def dev(command, directory, **settings):
    """Yields what `turnkeep dev` printed. Afterwards, Ctrl-C must leave nothing running."""
    arguments = ["dev", "--port", str(local_servers.free_port()), "--data-dir", directory / "data"]
    process = local_servers.spawn(
        [*command, *arguments], env=clean_environment() | settings, stdout=subprocess.PIPE, cwd=directory
    )
    try:
        printed = ""
        while '"spec"' not in printed:
            line = process.stdout.readline().decode()
            assert line, printed
            printed += line
        yield printed
        children = psutil.Process(process.pid).children(recursive=True)
    finally:
        local_servers.stop(process, signal.SIGINT, 30)
    assert process.returncode == 0 and not psutil.wait_procs(children, 5)[1]


def paste(printed):
    return subprocess.run(
        ["sh", "-c", printed[printed.index("curl") :]], capture_output=True, text=True, timeout=60
    ).stdout


@pytest.mark.infrastructure
def test_dev_streams_the_printed_request_and_keeps_its_data_and_key(base_settings):
    with scratch_directory() as directory:
        with dev(COMMAND, directory) as first:
            streamed = paste(first)
        assert "output_text.delta" in streamed and '"output_text":"This is echo, not a model.' in streamed
        openai = {name: value for name, value in base_settings.items() if name.startswith("OPENAI")}
        with dev(COMMAND, directory, **openai) as second:
            assert '"requested_model":"gpt-5.4"' in paste(second)
            url, key = re.search(r"(http\S+)/console#key=(\S+)", second).groups()
            assert key in first and len(Api(url, key).pages("/v1/invocations")) == 2
