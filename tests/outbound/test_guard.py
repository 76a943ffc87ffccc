"""Addresses are judged as pure values; only our own loopback listeners are ever dialled."""

import gzip
import socket
import subprocess
import sys
import time
from ipaddress import ip_address, ip_network

import pytest
import trustme

from tasks.egress import addresses
from tasks.egress.addresses import is_permitted
from tasks.egress.errors import EgressFailed, EgressRefused
from tests.support.api import Script
from tests.support.peers import https_server, reply
from tests.support.stack import ROOT

NOT_PUBLIC = [
    "0.0.0.0",
    "10.0.0.1",
    "100.64.0.1",
    "127.0.0.1",
    "169.254.169.254",
    "172.16.0.1",
    "192.0.0.8",
    "192.168.1.1",
    "198.18.0.1",
    "224.0.0.1",
    "240.0.0.1",
    "255.255.255.255",
    "168.63.129.16",
    "::",
    "::1",
    "fe80::1",
    "fc00::1",
    "fd00:ec2::254",
    "fec0::1",
    "ff02::1",
    "::ffff:10.0.0.1",
    "::10.0.0.1",
    "::ffff:0:10.0.0.1",
    "64:ff9b::a00:1",
    "64:ff9b:1::1",
    "2002:a00:1::",
    "2002:a9fe:a9fe::",
    "2001::1",
    "2001:db8::1",
]


@pytest.mark.parametrize("address", NOT_PUBLIC)
def test_an_address_that_is_not_public_is_refused_in_every_spelling(address):
    assert not is_permitted(ip_address(address), [])


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:4700::1111", "::ffff:93.184.215.14", "64:ff9b::5db8:d70e"])
def test_a_public_address_is_permitted(address):
    assert is_permitted(ip_address(address), [])


def test_an_operator_can_allow_one_network():
    allowed = [ip_network("10.1.0.0/16")]
    assert [is_permitted(ip_address(one), allowed) for one in ("10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1")] == [
        True,
        True,
        False,
    ]


@pytest.fixture(scope="module")
def outside(authority):
    """A listener on a loopback address that the installation has not been allowed."""
    with https_server(authority.issue_cert("127.0.0.2"), "127.0.0.2", "127.0.0.2") as make:
        yield make()


def fetched(api, url):
    script = Script({"tools": [{"name": "nvoken_fetch", "input": {"url": url}}]}, {"say": "ok"})
    turn = api.run(script, spec={"tools": [{"name": "nvoken_fetch", "mode": "builtin"}]})
    assert turn.output_text == "ok"
    return turn.tool_results[0]["content"]


@pytest.mark.parametrize("host", ["127.0.0.2", "2130706434", "0x7f000002", "127.2", "[::ffff:127.0.0.2]"])
def test_a_refusal_names_the_setting_directly_and_after_a_redirect(api, endpoint, outside, host):
    url = outside.url.replace("127.0.0.2", host)
    for start in (url, endpoint(reply(status=302, headers={"Location": url})).url):
        assert "TURNKEEP_EGRESS_ALLOW" in fetched(api, start)["message"]
    assert outside.received == []


def test_callbacks_notifications_and_mcp_meet_the_same_guard(api, stack, signing_secret, outside):
    tool = {
        "name": "t",
        "description": "d",
        "mode": "callback",
        "input_schema": {"type": "object"},
        "callback": {"url": outside.url},
    }
    turn = api.run(
        Script({"tools": [{"name": "t", "input": {}}]}, {"say": "ok"}),
        spec={"tools": [tool]},
        notify={"url": outside.url},
    )
    assert "TURNKEEP_EGRESS_ALLOW" in turn.tool_results[0]["content"]["message"]
    refusal = api.expect(502, "POST", "/v1/mcp/list-tools", {"server": {"name": "s", "url": outside.url}})
    assert "TURNKEEP_EGRESS_ALLOW" in refusal["message"]
    assert stack.cli("deliveries", "list", "--app", api.app).count("TURNKEEP_EGRESS_ALLOW") == 2
    assert outside.received == []


def get(egress, url):
    return egress.request("GET", url, headers={}, seconds=5, max_bytes=1000)


def resolving(monkeypatch, name, *answers):
    """Each look-up of `name` gets the next answer."""
    real, left = socket.getaddrinfo, list(answers)

    def look_up(host, *arguments, **options):
        return [info for one in (left.pop(0) if host == name else [host]) for info in real(one, *arguments, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)


def test_one_bad_address_refuses_the_name(monkeypatch):
    resolving(monkeypatch, "mixed.test", ["127.0.0.1", "127.0.0.2"])
    with pytest.raises(EgressRefused):
        addresses.resolve("mixed.test", 443, [ip_network("127.0.0.1/32")])


def test_the_connection_goes_to_the_address_that_was_checked(egress, authority, monkeypatch):
    with https_server(authority.issue_cert("rebinding.test"), name="rebinding.test") as make:
        resolving(monkeypatch, "rebinding.test", ["127.0.0.1"], ["127.0.0.2"])
        assert get(egress, make(reply(b"checked")).url).body == b"checked"


def test_the_certificate_must_be_trusted_and_for_the_name(egress, authority):
    for certificate in (authority.issue_cert("other.test", "127.0.0.1"), trustme.CA().issue_cert("localhost")):
        with https_server(certificate) as make, pytest.raises(EgressFailed, match="certificate"):
            get(egress, make().url)


def test_proxies_netrc_and_cookies_have_no_say(egress, authority, outside, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login a password b")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("HTTPS_PROXY", outside.url)
    with https_server(authority.issue_cert("localhost")) as make:
        target = make(reply(headers={"Set-Cookie": "a=b"}))
        assert [get(egress, target.url).status for _ in range(2)] == [200, 200]
    assert not {"Authorization", "Cookie"} & set(target.received[1].headers)


def test_size_is_bounded_after_decompression(egress, endpoint):
    bomb = gzip.compress(bytes(50 << 20))
    got = get(egress, endpoint(reply(bomb, headers={"Content-Encoding": "gzip"})).url)
    assert (got.body, got.is_cut) == (bytes(1000), True)
    with pytest.raises(EgressFailed, match="more than once"):
        get(egress, endpoint(reply(gzip.compress(bomb), headers={"Content-Encoding": "gzip, gzip"})).url)


def test_a_slow_drip_ends(base_settings, endpoint):
    def drip(handler):
        reply(headers={"Content-Length": 999})(handler)
        for _ in range(999):
            handler.wfile.write(b"x")
            time.sleep(0.05)

    # gevent bounds the exchange as a whole, so the call is made as the worker makes it: in a patched process.
    code = "from gevent import monkey; monkey.patch_all()\n"
    code += "from models.settings import settings; from tasks.egress.client import Egress\n"
    code += f"Egress(settings()).request('GET', {endpoint(drip).url!r}, headers={{}}, seconds=0.5, max_bytes=1000)"
    assert (
        b"did not answer in time"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, cwd=ROOT, timeout=40).stderr
    )
