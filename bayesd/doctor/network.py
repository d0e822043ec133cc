"""Our listeners, and the next hop. No mail is sent."""

import os
import smtplib
import socket
import ssl
from collections.abc import Iterator
from ipaddress import ip_network
from pathlib import Path

from bayesd.address import Address, NextHop, format_address
from bayesd.doctor.clients import cause, connect, expect, http_request, mail_client
from bayesd.doctor.findings import Finding, fault, ok, warning
from bayesd.doctor.site import Site, dialled, is_local
from bayesd.protocols.tls import client_context

_WITHOUT = {
    "8BITMIME": "it may mangle 8-bit mail",
    "PIPELINING": "each message takes more round trips",
    "SMTPUTF8": "mail with international addresses is refused",
}
_WITHOUT_IN_SMTP = {"DSN": "requests for delivery notices are dropped"}


def check_listeners(site: Site) -> Iterator[Finding]:
    if site.daemon:
        yield ok(f"the daemon runs on this store, as process {site.daemon.pid}")
    else:
        yield fault(
            f"no daemon runs on the store in {site.config.data_dir}",
            "start it (`systemctl start bayesd` or `bayesd serve`), or name its store with --config or --data",
        )
    for name, address in site.listeners.items():
        yield _answers(name, address, site) if site.daemon else _is_free(name, address)
        if not is_local(address):
            yield from _exposure(name, address, site)


def _answers(name: str, address: Address, site: Site) -> Finding:
    place = f"the {name} listener at {format_address(address)}"
    try:
        if name == "http":
            http_request(dialled(address), "/healthz")
        elif name in ("proxy", "feedback"):
            with mail_client(dialled(address), site.protocol if name == "proxy" else "smtp", site.config.hostname):
                pass
        else:
            connect(dialled(address)).close()
    except OSError as error:
        return fault(
            f"{place} does not serve this host: {cause(error)}",
            "see the daemon's log, and that server.networks lists this host; then restart the daemon",
        )
    return ok(f"{place} answers")


def _is_free(name: str, address: Address) -> Finding:
    """Binding without listening disturbs nobody, and needs no word with whoever holds the address."""
    place = f"{name}.listen ({format_address(address)})"
    if isinstance(address, str):
        if Path(address).parent.is_dir():
            return ok(f"the folder of {place} exists")
        return warning(f"the folder of {place} is missing", "make it, unless systemd does so at the start")
    try:
        with socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET) as sock:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            sock.bind(address)
    except (OSError, UnicodeError) as error:
        return fault(
            f"{place} cannot be used: {cause(error)}",
            "if a daemon holds it, that daemon has another store and never sees what commands teach here, "
            f"so give them its --config or --data; otherwise change {name}.listen",
        )
    return ok(f"{place} is free")


def _exposure(name: str, address: Address, site: Site) -> Iterator[Finding]:
    place = f"the {name} listener at {format_address(address)}"
    networks = [ip_network(network) for network in site.config.server.networks]
    remote = ", ".join(str(network) for network in networks if not network.is_loopback)
    if name == "http":
        yield warning(
            f"{place} takes the token and shows mail without TLS", "set http.listen to loopback, behind a TLS proxy"
        )
    elif any(network.prefixlen == 0 for network in networks):
        yield fault(f"{place} is open to every host", "list only your mail servers in server.networks")
    elif name == "feedback" and remote:
        yield warning(
            f"{place} lets any host in {remote} report in any user's name",
            "set feedback.listen to loopback, unless those hosts are all submission servers",
        )


def check_next_hop(site: Site) -> Iterator[Finding]:
    hop = site.next_hop
    if isinstance(hop, Path):
        yield _check_maildir(hop)
    elif name := site.listener_at(hop.address):
        yield fault(
            f"the next hop is our own {name} listener, so mail goes round in a loop",
            "set proxy.relay to the server that takes filtered mail",
        )
    else:
        yield from _check_server(hop, site)


def _check_maildir(maildir: Path) -> Finding:
    nearest = next(path for path in (maildir / "new", maildir, *maildir.parents) if os.access(path, os.F_OK))
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        return ok(f"filtered mail goes to the Maildir {maildir}")
    return fault(f"mail cannot be delivered to the Maildir {maildir}", f"make {nearest} a writable folder")


def _check_server(hop: NextHop, site: Site) -> Iterator[Finding]:
    config, place = site.config, f"the next hop {hop.protocol}://{format_address(hop.address)}"
    try:
        with mail_client(hop.address, hop.protocol, config.hostname) as client:
            if config.proxy.relay_starttls and not client.has_extn("starttls"):
                yield fault(
                    f"{place} does not offer STARTTLS, so all mail is deferred",
                    "turn it on there, or unset proxy.relay_starttls",
                )
                return
            if config.proxy.relay_starttls:
                _start_tls(client, hop.address, config.proxy.relay_ca_file)
            offered = {name.upper(): value for name, value in client.esmtp_features.items()}
    except ssl.SSLCertVerificationError as error:
        yield fault(
            f"{place} has a certificate that is not trusted: {error.verify_message}",
            "name its authority in proxy.relay_ca_file, and use the certificate's host name in proxy.relay",
        )
        return
    except (OSError, UnicodeError) as error:
        yield fault(
            f"{place} takes no mail, so all mail is deferred: {cause(error)}",
            "start it, or mend the address and the protocol in proxy.relay",
        )
        return
    yield ok(f"{place} answers, and offers {', '.join(sorted(offered)) or 'no extensions'}")
    for extension, harm in (_WITHOUT | (_WITHOUT_IN_SMTP if hop.protocol == "smtp" else {})).items():
        if extension not in offered:
            yield warning(
                f"{place} lacks {extension}, so {harm}", "turn it on there, or off in the server before bayesd"
            )


def _start_tls(client: smtplib.SMTP, address: Address, ca_file: str) -> None:
    """smtplib's own `starttls` knows the server's name only if it made the connection itself."""
    expect(220, client.docmd("STARTTLS"))
    assert client.sock
    name = "localhost" if isinstance(address, str) else address[0]
    client.sock = client_context(ca_file).wrap_socket(client.sock, server_hostname=name)
    client.file = None
    expect(250, client.ehlo())
