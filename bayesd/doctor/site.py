"""What is being examined: the running daemon as it describes itself, or else the one that the settings describe."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from typing import NamedTuple

from bayesd.address import Address, NextHop, parse_address, parse_relay
from bayesd.config import Config
from bayesd.daemon.mail_loop import leads_to
from bayesd.store.presence import Presence, running


class Site(NamedTuple):
    config: Config
    daemon: Presence | None
    listeners: dict[str, Address]
    protocol: str
    next_hop: NextHop | Path

    def listener_at(self, address: Address | None) -> str | None:
        """The name of our listener that a connection to this address would reach."""
        return next((name for name, ours in self.listeners.items() if address and leads_to(address, ours)), None)

    def is_reached(self, listener: str, addresses: Iterable[Address]) -> bool:
        return any(self.listener_at(address) == listener for address in addresses)


def find_site(config: Config) -> Site:
    if daemon := running(config.data_dir):
        listeners = {name: parse_address(address) for name, address in daemon.listeners.items()}
        return Site(config, daemon, listeners, daemon.protocol, parse_relay(daemon.relay))
    return Site(config, None, config.listeners, config.proxy.protocol, config.next_hop)


def is_local(address: Address) -> bool:
    """Whether only this host can connect to it."""
    if isinstance(address, str) or address[0] == "localhost":
        return True
    number = ip_or_none(address[0])
    return number is not None and number.is_loopback


def dialled(listener: Address) -> Address:
    """Where to connect in order to reach one of our listeners."""
    if isinstance(listener, str) or not _is_wildcard(listener[0]):
        return listener
    return "::1" if ":" in listener[0] else "127.0.0.1", listener[1]


def _is_wildcard(host: str) -> bool:
    number = ip_or_none(host)
    return number is not None and number.is_unspecified


def ip_or_none(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
