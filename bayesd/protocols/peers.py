"""Which account of this host is at the other end of a connection.

SMTP, milter and spamd clients state a user's name without proof. Every account can connect to a loopback port, so
before a stated name may teach, the kernel is asked who the client is.
"""

import asyncio
import errno
import logging
import os
import pwd
import socket
import struct
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

from bayesd.config import Server

log = logging.getLogger(__name__)

_UNKNOWN = "(unknown)"


async def is_mail_server(transport: asyncio.BaseTransport, settings: Server) -> bool:
    if account := await stranger(transport, settings):
        log.warning("a client may not teach in a user's name: its account %r is not in server.accounts", account)
    return not account


async def stranger(transport: asyncio.BaseTransport, settings: Server) -> str | None:
    """The name of the client's account, unless it is a mail server. Another host is one, by `server.networks`."""
    if transport.is_closing():
        return _UNKNOWN
    sock = transport.get_extra_info("socket")
    try:
        if sock.family == socket.AF_UNIX:
            uid = struct.unpack("iIi", sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1]
            return await asyncio.to_thread(_unless_listed, uid, settings)
        return await asyncio.to_thread(_tcp_stranger, sock.getpeername(), sock.getsockname(), settings)
    except OSError:  # the client has gone
        return _UNKNOWN


def _tcp_stranger(client: tuple[str, int], server: tuple[str, int], settings: Server) -> str | None:
    client_host, server_host = _unmapped(client[0]), _unmapped(server[0])
    if not _is_of_this_host(client_host):
        return None
    tables = [("tcp6", _mapped(client_host), _mapped(server_host))]
    if client_host.version == 4:
        tables.insert(0, ("tcp", client_host.packed, server_host.packed))
    for table, client_bytes, server_bytes in tables:
        ends = f" {_as_in_table(client_bytes, client[1])} {_as_in_table(server_bytes, server[1])} "
        with Path("/proc/self/net", table).open() as rows:
            for fields in (row.split() for row in rows if ends in row):
                uid, inode = int(fields[7]), int(fields[9])
                if inode:  # a socket that its program has closed has none, and may be listed as root's
                    return _unless_listed(uid, settings)
    return _UNKNOWN


def _unless_listed(uid: int, settings: Server) -> str | None:
    if uid in (0, os.geteuid()):  # these can write to the store anyway
        return None
    try:
        name = pwd.getpwuid(uid).pw_name
    except KeyError:
        name = str(uid)
    return None if name in settings.accounts else name


def _is_of_this_host(host: IPv4Address | IPv6Address) -> bool:
    """A program can bind only to its own host's addresses."""
    with socket.socket(socket.AF_INET if host.version == 4 else socket.AF_INET6, socket.SOCK_DGRAM) as probe:
        try:
            probe.bind((str(host), 0))
        except OSError as error:
            return error.errno != errno.EADDRNOTAVAIL
    return True


def _unmapped(host: str) -> IPv4Address | IPv6Address:
    address = ip_address(host)
    return address.ipv4_mapped or address if isinstance(address, IPv6Address) else address


def _mapped(host: IPv4Address | IPv6Address) -> bytes:
    return IPv6Address(f"::ffff:{host}").packed if host.version == 4 else host.packed


def _as_in_table(host: bytes, port: int) -> str:
    """proc_net(5) prints an address as 32-bit words in the machine's byte order."""
    return "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", host)) + f":{port:04X}"
