"""Choosing the daemon's addresses, on a host where other programs may have the usual ones."""

import socket
from itertools import count

from bayesd.address import Address, format_address
from bayesd.daemon.mail_loop import leads_to
from bayesd.doctor.postconf import PostfixConfig
from bayesd.doctor.site import dialled, find_site
from bayesd.setup.plan import Plan

_USUAL_PORTS = {"proxy": 10025, "feedback": 10027, "milter": 10028, "spamd": 7830, "http": 8825}


def turn_on(plan: Plan, listener: str, postfix: PostfixConfig | None) -> Address:
    """Gives the address to connect to: that of the settings, or else the first free port from the usual one on."""
    usual, wanted = ("127.0.0.1", _USUAL_PORTS[listener]), plan.config.listeners.get(listener)
    site = find_site(plan.config)
    if wanted and (wanted != usual or (site.daemon and site.listener_at(wanted) == listener)):
        return dialled(wanted)
    reserved = [("127.0.0.1", port) for name, port in _USUAL_PORTS.items() if name != listener]
    reserved += [address for name, address in plan.config.listeners.items() if name != listener]  # type: ignore[misc]
    reserved += [address for service in (postfix.services if postfix else ()) for address in service.addresses()]  # type: ignore[misc]
    ports = (("127.0.0.1", port) for port in count(usual[1]))
    chosen = next(each for each in ports if not any(leads_to(each, other) for other in reserved) and _is_free(each))
    plan.set(f"{listener}.listen", format_address(chosen))
    return chosen


def for_postfix(address: Address) -> str:
    return format_address(address) if isinstance(address, str) else f"inet:{format_address(address)}"


def _is_free(address: Address) -> bool:
    with socket.socket() as sock:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            sock.bind(address)
        except OSError:
            return False
    return True
