"""How Postfix hands reports to the feedback listener.

That listener believes the envelope sender, so only mail from that sender's login may reach it.
"""

import re
from collections.abc import Iterator

from bayesd.doctor.findings import Finding, fault
from bayesd.doctor.postconf import TRANSPORTS, PostfixConfig, PostfixService, with_tables
from bayesd.doctor.postfix_transports import check_transport
from bayesd.doctor.site import Site

_RECIPE = "route reports as config/postfix/feedback does"


def routes_reports(site: Site, postfix: PostfixConfig) -> bool:
    return any(site.is_reached("feedback", postfix.destinations(_rules(server))) for server in postfix.servers)


def check_reports(site: Site, postfix: PostfixConfig) -> Iterator[Finding]:
    def leads_to_us(text: str) -> bool:
        return site.is_reached("feedback", postfix.destinations(text))

    for name in ("transport_maps", "relayhost", *TRANSPORTS):
        if leads_to_us(with_tables(postfix.main[name])):
            yield fault(
                f"Postfix's {name} exposes the feedback port: any mail can follow it, and teach in any name",
                f"remove that entry, and {_RECIPE}",
            )
    for server in postfix.servers:
        rules = _rules(server)
        for route in re.findall(r"(?i)\bFILTER\s+([^\s,}]+)", rules):
            if leads_to_us(route):
                yield from check_transport(site, postfix, route, "feedback")
            elif route.startswith("bayesd-feedback:") and "127.0.0.1" in route:
                yield fault(
                    f"Postfix sends reports to {route}, but the feedback listener is not there, so they are deferred",
                    f'set feedback.listen = "127.0.0.1:{route.rpartition(":")[2]}", and reload the daemon',
                )
        if leads_to_us(rules):
            yield from _check_server(site, server, rules)


def _check_server(site: Site, server: PostfixService, rules: str) -> Iterator[Finding]:
    if server.get("smtpd_sasl_auth_enable") != "yes":
        yield fault(f"Postfix's service {server.name} exposes the feedback port to mail with no login", _RECIPE)
    elif "sender_login_mismatch" not in rules:
        yield fault(
            f"Postfix's service {server.name} lets any login report in another user's name",
            "put reject_sender_login_mismatch before the FILTER, and set smtpd_sender_login_maps",
        )
    if (owner := server.get("mail_owner")) not in site.config.server.accounts:
        yield fault(f"Postfix runs as {owner}, whose reports are refused", "add that name to server.accounts")


def _rules(server: PostfixService) -> str:
    return " ".join([server.restrictions(), server.get("content_filter"), server.get("smtpd_proxy_filter")])
