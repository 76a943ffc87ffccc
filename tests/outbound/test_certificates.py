"""A certificate that cannot be verified is refused, with the reason."""

import re
import ssl
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
import trustme

from models.settings import settings
from tasks.egress import Egress, EgressFailed
from tests.support.api import Script, calling
from tests.support.peers import https_server
from tests.support.stack import ROOT, eventually

[RECIPE] = re.findall(r"```sh\n(openssl req .*?)```", (ROOT / "docs/how-to/private-ca.md").read_text(), re.DOTALL)
WITHOUT_KEY_USAGE = re.sub(r"-addext keyUsage=\S+", "", RECIPE)


@contextmanager
def served_by(recipe, directory):
    """Yields the URL of a server whose certificate, and `ca.pem`, the recipe has made."""
    subprocess.run(["sh", "-ec", recipe.replace("tools.internal", "localhost")], cwd=directory, check=True)
    files = directory / "cert.pem", directory / "key.pem"
    with https_server(SimpleNamespace(configure_cert=lambda context: context.load_cert_chain(*files))) as make:
        yield make().url


def get(egress, url):
    return egress.request("GET", url, headers={}, seconds=5, max_bytes=1000)


def strictly_get(url, directory):
    egress = Egress(settings().model_copy(update={"egress_ca_file": directory / "ca.pem"}))
    egress._tls.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
    try:
        return get(egress, url)
    finally:
        egress.stop()


def test_the_documented_authority_passes_strict_checks(base_settings, tmp_path):
    with served_by(RECIPE, tmp_path) as url:
        assert strictly_get(url, tmp_path).status == 200


def test_strict_checks_say_what_a_plain_authority_lacks(base_settings, tmp_path):
    with served_by(WITHOUT_KEY_USAGE, tmp_path) as url, pytest.raises(EgressFailed, match="key usage extension"):
        strictly_get(url, tmp_path)


def test_each_reason_is_named_and_the_host_is_not(egress, authority):
    certificates = {
        "it is for another host": authority.issue_cert("other.test", "127.0.0.2"),
        "certificate has expired": authority.issue_cert(
            "localhost", "127.0.0.1", not_after=datetime(2020, 1, 1, tzinfo=UTC)
        ),
        "unable to get local issuer certificate": trustme.CA().issue_cert("localhost", "127.0.0.1"),
    }
    for reason, certificate in certificates.items():
        with https_server(certificate) as make:
            for host in ("localhost", "127.0.0.1"):
                with pytest.raises(EgressFailed) as failure:
                    get(egress, make().url.replace("localhost", host))
                assert str(failure.value) == f"The server's certificate could not be verified: {reason}."


@pytest.mark.infrastructure
def test_callbacks_notifications_fetch_and_mcp_all_give_the_reason(own_stack, tmp_path):
    with served_by(WITHOUT_KEY_USAGE, tmp_path) as url:
        # An older Python would accept this authority, so it is not told of it.
        is_strict = sys.version_info >= (3, 13)
        trust = {"TURNKEEP_EGRESS_CA_FILE": str(tmp_path / "ca.pem")} if is_strict else {}
        reason = "CA cert does not include key usage extension" if is_strict else "unable to get local issuer"
        stack = own_stack("serve", "worker", "beat", **trust)
        stack.cli("signing-keys", "create", "--app", "app")
        callback = {"name": "t", "description": "d", "mode": "callback", "input_schema": {"type": "object"}}
        stack.api.admit(Script(calling("t")), spec={"tools": [callback | {"callback": {"url": url}}]})
        fetching = stack.api.run(
            Script({"tools": [{"name": "nvoken_fetch", "input": {"url": url}}]}, {"say": "ok"}),
            spec={"tools": [{"name": "nvoken_fetch", "mode": "builtin"}]},
            notify={"url": url},
        )
        assert reason in fetching.tool_results[0]["content"]["message"]
        eventually(lambda: stack.cli("deliveries", "list", "--app", "app").count(reason) == 2)
        refusal = stack.api.expect(502, "POST", "/v1/mcp/list-tools", {"server": {"name": "s", "url": url}})
        assert reason in refusal["message"]
