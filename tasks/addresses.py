"""Which addresses an outbound call may reach."""

import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from models.settings import settings

Address = IPv4Address | IPv6Address

NAT64, GLOBAL_UNICAST = IPv6Network("64:ff9b::/96"), IPv6Network("2000::/3")
# Not public, though some or all Python versions call them global. The last is Azure's host endpoint.
SPECIAL = [ip_network(cidr) for cidr in ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "3fff::/20", "168.63.129.16")]


class EgressRefused(Exception):
    """Safe to show to the caller and the model."""


def _unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 address is only another spelling of, or a tunnel to."""
    if isinstance(address, IPv4Address):
        return address
    if address in NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def is_permitted(address: Address, allowed: Iterable[IPv4Network | IPv6Network]) -> bool:
    address = _unwrapped(address)
    if any(address in network for network in allowed):
        return True
    if isinstance(address, IPv6Address) and address not in GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in network for network in SPECIAL)


def resolve(host: str, port: int) -> list[str]:
    """The host's addresses, if every one of them is permitted. Connect to these, never to the name."""
    found = [str(info[4][0]) for info in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    if not all(is_permitted(ip_address(address), settings().egress_allow) for address in found):
        raise EgressRefused(
            f"{host} is not a public address. An operator can allow its network with TURNKEEP_EGRESS_ALLOW."
        )
    return list(dict.fromkeys(found))
