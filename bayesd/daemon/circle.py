"""Whether the next hop is a listener of our own, where each message would go round for ever, or be refused."""

import socket
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from bayesd.address import Address


def leads_to(address: Address, listening: socket.socket) -> bool:
    """A next hop that cannot be found now is not ours, and is reported when mail needs it."""
    own = listening.getsockname()
    with suppress(OSError, UnicodeError):
        if isinstance(address, str):
            return isinstance(own, str) and Path(address).samefile(own)
        if isinstance(own, str) or address[1] != own[1]:
            return False
        with socket.socket(listening.family, socket.SOCK_DGRAM) as probe:
            probe.connect(address)  # this sends nothing, but has the kernel choose the route
            source, target = probe.getsockname()[0], probe.getpeername()[0]
        is_local = source == target or ip_address(target).is_loopback
        return bool(target == own[0] or (is_local and ip_address(own[0]).is_unspecified))
    return False
