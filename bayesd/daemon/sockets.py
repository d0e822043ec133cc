"""The listening sockets. The supervisor holds them, so they outlive any worker and a reload refuses nobody."""

import errno
import os
import socket
import stat
from pathlib import Path

from bayesd.address import BACKLOG, Address, NextHop, format_address
from bayesd.config import Config
from bayesd.daemon.mail_loop import leads_to
from bayesd.errors import ConfigError

Sockets = dict[tuple[str, Address], socket.socket]
"""By the listener's name and its address as configured."""


def bind_listeners(config: Config, kept: Sockets) -> Sockets:
    """The sockets that the settings call for. Those already in `kept` are used again."""
    sockets: Sockets = {}
    try:
        for key in config.listeners.items():
            sockets[key] = kept.get(key) or bind(*key, config.server.socket_mode)
            if isinstance(hop := config.next_hop, NextHop) and leads_to(hop.address, sockets[key].getsockname()):
                raise ConfigError(f"proxy.relay: {config.proxy.relay} is our own {key[0]} listener, not a next hop")
    except ConfigError:
        close_all(sockets, but=kept)
        raise
    return sockets


def bind(name: str, address: Address, mode: int) -> socket.socket:
    try:
        if isinstance(address, str):
            return _bind_unix(Path(address), mode)
        family = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)[0][0]
        return socket.create_server(address, family=family, backlog=BACKLOG)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else error
        raise ConfigError(f"{name}.listen: cannot listen on {format_address(address)}: {cause}") from None


def _bind_unix(path: Path, mode: int) -> socket.socket:
    if path.exists() and stat.S_ISSOCK(path.stat().st_mode):
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)) == errno.ECONNREFUSED:  # left behind by a crash
                path.unlink()
    sock = socket.socket(socket.AF_UNIX)
    try:
        sock.bind(str(path))
        path.chmod(mode)
        sock.listen(BACKLOG)
    except OSError:
        sock.close()
        raise
    return sock


def set_modes(sockets: Sockets, mode: int) -> None:
    """For the Unix sockets that a reload has kept."""
    for name, address in sockets:
        if isinstance(address, str):
            try:
                Path(address).chmod(mode)
            except OSError as error:
                raise ConfigError(f"{name}.listen: cannot set the mode of {address}: {error.strerror}") from None


def close_all(sockets: Sockets, but: Sockets | None = None) -> None:
    for key, sock in sockets.items():
        if key not in (but or {}) and sock.fileno() >= 0:
            sock.close()
            if isinstance(key[1], str):
                Path(key[1]).unlink(missing_ok=True)


def addresses(sockets: Sockets) -> dict[str, str]:
    """Where each listener really is, which differs from its setting if that names port 0."""
    return {name: format_address(sock.getsockname()) for (name, _), sock in sockets.items()}
