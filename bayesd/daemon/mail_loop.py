"""Whether an address leads to a listener of this host. A next hop that leads to our own would make a mail loop."""

import socket
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from bayesd.address import Address


def leads_to(address: Address, own: Address) -> bool:
    """No listener need run at `own`. An address that cannot be found now leads nowhere, unless it is spelt alike."""
    with suppress(OSError, UnicodeError):
        if isinstance(address, str) and isinstance(own, str):
            return Path(address) == Path(own) or Path(address).samefile(own)
        if isinstance(address, str) or isinstance(own, str) or address[1] != own[1]:
            return False
        if address[0].lower() == own[0].lower():
            return True
        family, *_, (own_host, *_) = socket.getaddrinfo(own[0], None, type=socket.SOCK_STREAM)[0]
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect(address)  # this sends nothing, but has the kernel choose the route
            source, target = probe.getsockname()[0], probe.getpeername()[0]
        is_local = source == target or ip_address(target).is_loopback
        return bool(target == own_host or (is_local and ip_address(own_host).is_unspecified))
    return False
