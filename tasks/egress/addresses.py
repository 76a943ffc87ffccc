"""Which URLs and addresses an outbound call may reach."""

import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

import httpx2

from tasks.egress.errors import EgressRefused

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

MAX_URL_LENGTH = 2048

NAT64, GLOBAL_UNICAST = IPv6Network("64:ff9b::/96"), IPv6Network("2000::/3")
# Not public, though some or all Python versions call them global. The last is Azure's host endpoint.
SPECIAL = [ip_network(cidr) for cidr in ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "3fff::/20", "168.63.129.16")]


def _unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 address is only another spelling of, or a tunnel to."""
    if isinstance(address, IPv4Address):
        return address
    if address in NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def is_permitted(address: Address, allowed: Iterable[Network]) -> bool:
    address = _unwrapped(address)
    if any(address in network for network in allowed):
        return True
    if isinstance(address, IPv6Address) and address not in GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in network for network in SPECIAL)


def resolve(host: str, port: int, allowed: Iterable[Network]) -> list[str]:
    """The host's addresses, if every one of them is permitted. Connect to these, never to the name."""
    found = [str(info[4][0]) for info in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    if not all(is_permitted(ip_address(address), allowed) for address in found):
        raise EgressRefused(
            f"{host} is not a public address. An operator can allow its network with TURNKEEP_EGRESS_ALLOW."
        )
    return list(dict.fromkeys(found))


def checked_url(text: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(text)
        is_plain = not url.userinfo and "#" not in text and len(text) <= MAX_URL_LENGTH and b"%" not in url.raw_host
        has_valid_port = url.port is None or 0 < url.port < 65536
        if url.scheme == "https" and url.host and is_plain and has_valid_port:
            return url
    raise EgressRefused("The URL must be an absolute https:// URL with no user name, password or fragment.")
