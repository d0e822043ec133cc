"""The usual mistakes in joining Postfix to bayesd, found by reading its settings."""

from collections.abc import Generator, Iterator
from pathlib import Path

from bayesd.config import MB
from bayesd.daemon.mail_loop import leads_to
from bayesd.doctor.findings import Finding, fault, ok, warning
from bayesd.doctor.postconf import FILTERS, PostfixConfig, PostfixService, read_postfix, with_tables
from bayesd.doctor.postfix_reports import check_reports, routes_reports
from bayesd.doctor.postfix_transports import add_option, check_transport
from bayesd.doctor.site import Site, is_local
from bayesd.errors import ConfigError


def check_postfix(site: Site, folder: Path | None) -> Generator[Finding, None, bool | None]:
    """Returns whether Postfix hands reports to the feedback listener, or None if there is no Postfix to read."""
    try:
        postfix = read_postfix(folder)
    except ConfigError as error:
        yield (fault if folder else warning)(str(error), "name the folder of main.cf and master.cf with --postfix")
        return None
    if postfix is None:
        return None
    # Several services often share one mistake of main.cf.
    findings = list(dict.fromkeys([*_Wiring(site, postfix).findings(), *check_reports(site, postfix)]))
    yield from findings or [ok("Postfix passes mail through bayesd, with none of the usual mistakes")]
    return routes_reports(site, postfix)


class _Wiring:
    def __init__(self, site: Site, postfix: PostfixConfig) -> None:
        self._site, self._postfix = site, postfix
        self._servers = postfix.servers
        self._in_use = postfix.transports()
        self._transports = [value for value in self._in_use if self._leads_to(value, "proxy")]

    def findings(self) -> Iterator[Finding]:
        after_queue, before_queue = (self._servers_with(name, "proxy") for name in FILTERS)
        routes = self._transports + [service.get("content_filter") for service in after_queue]
        is_by_table = self._leads_to(with_tables(self._postfix.main["transport_maps"]), "proxy")
        with_milter = [each for each in self._servers if self._leads_to(each.milters, "milter")]
        inbound = [each for each in with_milter if not each.is_submission]
        if self._is_proxy_missed():
            yield fault(
                "Postfix passes mail to the proxy, which is off, so all of it is deferred",
                "set proxy.relay, without which the service does not start the proxy, and reload the daemon",
            )
        elif not (routes or before_queue or is_by_table or inbound):
            yield self._no_mail()
        elif inbound and (self._transports or any(each in after_queue + before_queue for each in inbound)):
            yield warning("Postfix has bayesd scan mail twice, as a milter and as a proxy", "keep one of the two")
        if with_milter:
            yield from self._check_lost_milters()
        if self._site.config.headers.keep_spam_flag:
            yield from self._check_forged_flag()
        for route in routes:
            yield from check_transport(self._site, self._postfix, route, "proxy")
        if any(each.milters for each in before_queue):
            yield fault(
                "Postfix shows its milters no message that goes to smtpd_proxy_filter, so DKIM and DMARC go unchecked",
                "use the milter recipe, which can also reject spam, or the LMTP or content-filter recipe",
            )
        if before_queue and self._site.protocol != "smtp":
            yield fault("smtpd_proxy_filter speaks SMTP, but bayesd expects LMTP", 'set proxy.protocol = "smtp"')
        if routes or before_queue:
            yield from self._check_limits(is_after_queue=bool(routes))
            yield from self._check_way_back(after_queue)

    def _check_forged_flag(self) -> Iterator[Finding]:
        if "x-spam-flag" not in with_tables(self._postfix.main["header_checks"]).lower():
            yield warning(
                "with headers.keep_spam_flag, Postfix leaves a sender's X-Spam-Flag, which then files mail in Junk",
                "add the lines of config/postfix/beside/main.cf",
            )

    def _leads_to(self, text: str, listener: str) -> bool:
        return self._site.is_reached(listener, self._postfix.destinations(text))

    def _servers_with(self, setting: str, listener: str) -> list[PostfixService]:
        return [service for service in self._servers if self._leads_to(service.get(setting), listener)]

    def _is_proxy_missed(self) -> bool:
        wanted = self._site.config.listeners.get("proxy")
        if wanted is None or "proxy" in self._site.listeners:
            return False
        routes = " ".join([*self._in_use, *(each.get(name) for each in self._servers for name in FILTERS)])
        return any(leads_to(address, wanted) for address in self._postfix.destinations(routes))

    def _no_mail(self) -> Finding:
        listeners = self._site.listeners
        has_other_clients = "spamd" in listeners or not all(
            is_local(listeners[name]) for name in ("proxy", "milter") if name in listeners
        )
        return (warning if has_other_clients else fault)(
            f"the Postfix of {self._postfix.folder} passes no mail to this daemon's listeners",
            "run `bayesd setup`, or mend the address or the kind of transport in the recipe that you use",
        )

    def _check_lost_milters(self) -> Iterator[Finding]:
        earlier, now = self._postfix.overridden.get("smtpd_milters", ""), self._postfix.main["smtpd_milters"]
        if not set(self._postfix.destinations(earlier)) <= set(self._postfix.destinations(now)):
            yield fault(
                f"a second smtpd_milters line in main.cf has switched off {earlier}",
                "list all milters on one line, with bayesd last",
            )

    def _check_limits(self, is_after_queue: bool) -> Iterator[Finding]:
        config = self._site.config
        if is_after_queue and config.actions.reject_above:
            yield fault(
                "bayesd rejects spam that Postfix has already accepted, which bounces it to forged senders",
                "unset actions.reject_above, or use the before-queue or the milter recipe",
            )
        limit = self._postfix.main["message_size_limit"]
        if limit.isdigit() and not 0 < int(limit) <= config.limits.message_size:
            yield warning(
                f"Postfix takes larger mail than bayesd, which refuses what is over {config.limits.message_mb} MB",
                f"raise limits.message_mb, or set message_size_limit = {config.limits.message_size - MB // 2}",
            )

    def _check_way_back(self, after_queue: list[PostfixService]) -> Iterator[Finding]:
        hop = self._site.next_hop
        if isinstance(hop, Path):
            yield (fault if hop == self._site.config.data_dir / "Maildir" else warning)(
                f"all mail that Postfix passes to bayesd ends in one Maildir, {hop}",
                "set proxy.relay to Postfix's return listener, or to Dovecot",
            )
            return
        for server in self._servers:
            if not any(leads_to(hop.address, address) for address in server.addresses()):
                continue
            is_front = any(self._leads_to(server.get(name), "proxy") for name in FILTERS)
            if is_front and not all(map(is_local, server.addresses())):
                yield fault(
                    f"the next hop is Postfix's service {server.name}, which passes mail to bayesd again, in a loop",
                    "set proxy.relay to a return listener of its own, such as the recipe's 127.0.0.1:10026",
                )
                continue
            yield from self._check_return_listener(server)
            yield from _check_milters(server)
            if after_queue:
                yield from _check_repeats(server, after_queue)
            elif "no_address_mappings" in server.words("receive_override_options"):
                yield fault(
                    "aliases are never expanded, since before the queue only the return listener can do it",
                    f"remove no_address_mappings from the receive_override_options of {server.name}",
                )

    def _check_return_listener(self, server: PostfixService) -> Iterator[Finding]:
        place = f"Postfix's return listener {server.name}"
        for name in FILTERS:
            if self._leads_to(server.get(name), "proxy"):
                yield fault(f"{place} passes mail to bayesd again, in a loop", add_option(server, f"{name}="))
        if self._transports:
            yield fault(
                f"Postfix delivers through bayesd ({self._transports[0]}), which hands the mail back to it, in a loop",
                "set proxy.relay to Dovecot's LMTP socket",
            )
        if not all(map(is_local, server.addresses())):
            yield fault(
                f"{place} can be reached from other hosts, whose mail then goes unfiltered",
                "relay to a listener of its own on loopback, such as 127.0.0.1:10026",
            )
        cleanup = server.settings.maps[0].get("cleanup_service_name")
        if cleanup and not any(service.name == cleanup for service in self._postfix.services):
            yield fault(f"{place} needs a service named {cleanup}", "add it to master.cf, as in config/postfix")
        if not server.get("smtpd_authorized_xforward_hosts"):
            yield warning(
                f"{place} does not learn who the original client was",
                add_option(server, "smtpd_authorized_xforward_hosts=127.0.0.0/8"),
            )


def _check_milters(back: PostfixService) -> Iterator[Finding]:
    """To a milter on the return listener, every message comes from this host."""
    fix = f"in master.cf, add no_milters to the receive_override_options of {back.name}"
    if back.milters:
        yield fault("milters take filtered mail for local mail, so a DKIM milter signs an outsider's forgery", fix)
    elif "no_milters" not in back.words("receive_override_options") and not back.has_option("smtpd_milters"):
        yield warning("no_milters is missing, so any milter would take filtered mail for local mail", fix)


def _check_repeats(back: PostfixService, fronts: list[PostfixService]) -> Iterator[Finding]:
    """With content_filter, Postfix receives each message twice, but must do each thing to it once."""
    skipped = back.words("receive_override_options")
    fix = f"in master.cf, add {{}} to the receive_override_options of {back.name}"
    if "no_header_body_checks" not in skipped and (back.get("header_checks") or back.get("body_checks")):
        yield warning("header and body checks run twice on each message", fix.format("no_header_body_checks"))
    for front in fronts:
        skips = ["no_address_mappings" in each.words("receive_override_options") for each in (front, back)]
        if all(skips) and front is not back:
            yield fault(
                "aliases are never expanded, since no_address_mappings is set both before and after bayesd",
                f"remove it from the receive_override_options of {front.name}",
            )
        elif not any(skips):
            yield warning("aliases and automatic copies are applied twice", fix.format("no_address_mappings"))
