"""Whether a Postfix transport can hand mail to one of our listeners, unchanged."""

from collections.abc import Iterator
from ipaddress import IPv4Address, ip_network

from bayesd.doctor.findings import Finding, fault, warning
from bayesd.doctor.postconf import PostfixConfig, PostfixService
from bayesd.doctor.site import Site, ip_or_none

_TLS_IS_REQUIRED = ("encrypt", "dane-only", "fingerprint", "verify", "secure")


def check_transport(site: Site, postfix: PostfixConfig, route: str, listener: str) -> Iterator[Finding]:
    """`route` is as in content_filter: the transport's name, a colon, and the listener's address."""
    name, protocol = route.partition(":")[0], site.protocol if listener == "proxy" else "smtp"
    client = next((each for each in postfix.services if (each.name, each.kind) == (name, "unix")), None)
    if client is None:
        yield fault(f"Postfix has no transport named {name}", "add it to master.cf, as in config/postfix")
        return
    if client.command != protocol:
        yield fault(
            f"Postfix's transport {name} speaks {client.command}, but bayesd expects {protocol}",
            f"make its command `{protocol}` in master.cf, or change proxy.protocol",
        )
        return
    for why, option in _obstacles(site, client, listener):
        yield fault(f"Postfix's transport {name} {why}, so all its mail is deferred", add_option(client, option))
    wanted = [
        ("disable_mime_output_conversion", "yes", "may re-encode mail, which breaks DKIM signatures"),
        (f"{protocol}_line_length_limit", "0", "breaks long lines, and so DKIM signatures"),
        (f"{protocol}_header_checks", "", "edits headers, which may break DKIM signatures"),
        (f"{protocol}_fallback_relay", "", "sends mail to another host while bayesd is down"),
    ]
    if (protocol, listener) == ("smtp", "proxy"):
        wanted.append(("smtp_send_xforward_command", "yes", "hides the original client from the logs"))
    for setting, value, harm in wanted:
        if client.get(setting) != value:
            yield warning(f"Postfix's transport {name} {harm}", add_option(client, f"{setting}={value}"))


def add_option(service: PostfixService, option: str) -> str:
    return f"in master.cf, add `-o {option}` to {service.name}"


def _obstacles(site: Site, client: PostfixService, listener: str) -> Iterator[tuple[str, str]]:
    """What main.cf may set for other destinations that stops a connection to us, and the option that undoes it."""
    protocol, has_tls = client.command, listener == "proxy" and site.config.proxy.tls_certificate
    if client.get(f"{protocol}_tls_wrappermode") == "yes":
        yield "expects TLS from the first byte", f"{protocol}_tls_wrappermode=no"
    if client.get(f"{protocol}_tls_security_level") in _TLS_IS_REQUIRED and not has_tls:
        yield "insists on TLS", f"{protocol}_tls_security_level=none"
    source = _source(client)
    is_listed = source is None or any(source in ip_network(network) for network in site.config.server.networks)
    if not (is_listed or isinstance(site.listeners[listener], str)):
        yield f"connects from {source}, which is not in server.networks", f"{protocol}_bind_address=0.0.0.0"


def _source(client: PostfixService) -> IPv4Address | None:
    """The address that it binds to. Without a setting, that is the only one in inet_interfaces, unless loopback."""
    if bound := ip_or_none(client.get(f"{client.command}_bind_address")):
        return bound if isinstance(bound, IPv4Address) and not bound.is_unspecified else None
    own = [each for each in map(ip_or_none, client.words("inet_interfaces")) if isinstance(each, IPv4Address)]
    return own[0] if len(own) == 1 and not own[0].is_loopback else None
