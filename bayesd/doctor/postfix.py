"""The usual mistakes in joining Postfix to bayesd, found by reading its settings."""

from collections.abc import Iterator
from pathlib import Path

from bayesd.config import MB
from bayesd.daemon.circle import leads_to
from bayesd.doctor.findings import Finding, fault, ok, warning
from bayesd.doctor.postconf import PostfixConfig, PostfixService, find_postconf, read_postfix, with_tables
from bayesd.doctor.setup import Setup, is_local
from bayesd.errors import ConfigError

_FILTERS = ("content_filter", "smtpd_proxy_filter")
_TRANSPORTS = ("virtual_transport", "mailbox_transport", "local_transport", "relay_transport", "default_transport")


def check_postfix(setup: Setup, folder: Path | None) -> Iterator[Finding]:
    postconf = find_postconf()
    if postconf is None:
        if folder:
            yield fault("postconf is not installed, so Postfix cannot be checked", "run the doctor on Postfix's host")
        return
    try:
        postfix = read_postfix(postconf, folder)
    except ConfigError as error:
        yield (fault if folder else warning)(str(error), "name the folder of main.cf and master.cf with --postfix")
        return
    # Several services often share one mistake of main.cf.
    findings = list(dict.fromkeys(_Wiring(setup, postfix).findings()))
    yield from findings or [ok("Postfix passes mail through bayesd, with none of the usual mistakes")]


class _Wiring:
    def __init__(self, setup: Setup, postfix: PostfixConfig) -> None:
        self._setup, self._postfix = setup, postfix
        self._servers = [service for service in postfix.services if service.command == "smtpd"]
        self._transports = [
            value for name in _TRANSPORTS if self._leads_to(value := postfix.main.get(name, ""), "proxy")
        ]

    def findings(self) -> Iterator[Finding]:
        after_queue, before_queue = (self._servers_with(name, "proxy") for name in _FILTERS)
        routes = self._transports + [service.get("content_filter") for service in after_queue]
        is_by_table = self._leads_to(with_tables(self._postfix.main["transport_maps"]), "proxy")
        is_milter = self._servers_with("smtpd_milters", "milter")
        if not (routes or before_queue or is_by_table or is_milter):
            yield warning(
                f"the Postfix of {self._postfix.main['config_directory']} passes no mail to this daemon's listeners",
                "if it should, add a recipe of config/postfix, or mend the address in it",
            )
        elif is_milter and (routes or before_queue):
            yield warning("Postfix has bayesd scan mail twice, as a milter and as a proxy", "keep one of the two")
        for route in routes:
            yield from self._check_transport(route)
        if before_queue and self._setup.protocol != "smtp":
            yield fault("smtpd_proxy_filter speaks SMTP, but bayesd expects LMTP", 'set proxy.protocol = "smtp"')
        if routes or before_queue:
            yield from self._check_limits(is_after_queue=bool(routes))
            yield from self._check_way_back(after_queue)
        yield from self._check_feedback()

    def _leads_to(self, text: str, listener: str) -> bool:
        return any(self._setup.listener_at(address) == listener for address in self._postfix.destinations(text))

    def _servers_with(self, setting: str, listener: str) -> list[PostfixService]:
        return [service for service in self._servers if self._leads_to(service.get(setting), listener)]

    def _check_transport(self, route: str) -> Iterator[Finding]:
        name, protocol = route.partition(":")[0], self._setup.protocol
        client = next((each for each in self._postfix.services if (each.name, each.kind) == (name, "unix")), None)
        if client is None:
            yield fault(f"Postfix has no transport named {name}", "add it to master.cf, as in config/postfix")
            return
        if client.command != protocol:
            yield fault(
                f"Postfix's transport {name} speaks {client.command}, but bayesd expects {protocol}",
                f"make its command `{protocol}` in master.cf, or change proxy.protocol",
            )
            return
        wanted = [
            ("disable_mime_output_conversion", "yes", "may re-encode mail, which breaks DKIM signatures"),
            (f"{protocol}_line_length_limit", "0", "breaks long lines, and so DKIM signatures"),
        ]
        if protocol == "smtp":
            wanted.append(("smtp_send_xforward_command", "yes", "hides the original client from the logs"))
        for setting, value, harm in wanted:
            if client.get(setting) != value:
                yield warning(f"Postfix's transport {name} {harm}", _add_option(client, f"{setting}={value}"))

    def _check_limits(self, is_after_queue: bool) -> Iterator[Finding]:
        config = self._setup.config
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
        hop = self._setup.next_hop
        if isinstance(hop, Path):
            yield warning(
                f"all mail that Postfix passes to bayesd ends in one Maildir, {hop}",
                "set proxy.relay to Postfix's return listener, or to Dovecot",
            )
            return
        for server in self._servers:
            if not any(leads_to(hop.address, address) for address in server.addresses()):
                continue
            is_front = any(self._leads_to(server.get(name), "proxy") for name in _FILTERS)
            if is_front and not all(map(is_local, server.addresses())):
                yield fault(
                    f"the next hop is Postfix's service {server.name}, which passes mail to bayesd again, in a loop",
                    "set proxy.relay to a return listener of its own, such as the recipe's 127.0.0.1:10026",
                )
                continue
            yield from self._check_return_listener(server)
            if after_queue:
                yield from _check_repeats(server, after_queue)
            elif "no_address_mappings" in server.words("receive_override_options"):
                yield fault(
                    "aliases are never expanded, since before the queue only the return listener can do it",
                    f"remove no_address_mappings from the receive_override_options of {server.name}",
                )

    def _check_return_listener(self, server: PostfixService) -> Iterator[Finding]:
        place = f"Postfix's return listener {server.name}"
        for name in _FILTERS:
            if self._leads_to(server.get(name), "proxy"):
                yield fault(f"{place} passes mail to bayesd again, in a loop", _add_option(server, f"{name}="))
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
                _add_option(server, "smtpd_authorized_xforward_hosts=127.0.0.0/8"),
            )

    def _check_feedback(self) -> Iterator[Finding]:
        """The feedback listener believes the envelope sender, so only mail from that sender's login may reach it."""
        if "feedback" not in self._setup.listeners:
            return
        recipe = "route reports as config/postfix/feedback does"
        for name in ("transport_maps", "relayhost", *_TRANSPORTS):
            if self._leads_to(with_tables(self._postfix.main.get(name, "")), "feedback"):
                yield fault(
                    f"Postfix's {name} exposes the feedback port: any mail can follow it, and teach in any name",
                    f"remove that entry, and {recipe}",
                )
        for server in self._servers:
            rules = " ".join([server.restrictions(), *map(server.get, _FILTERS)])
            if not self._leads_to(rules, "feedback"):
                continue
            if server.get("smtpd_sasl_auth_enable") != "yes":
                yield fault(f"Postfix's service {server.name} exposes the feedback port to mail with no login", recipe)
            elif "sender_login_mismatch" not in rules:
                yield fault(
                    f"Postfix's service {server.name} lets any login report in another user's name",
                    "put reject_sender_login_mismatch before the FILTER, and set smtpd_sender_login_maps",
                )


def _check_repeats(back: PostfixService, fronts: list[PostfixService]) -> Iterator[Finding]:
    """With content_filter, Postfix receives each message twice, but must do each thing to it once."""
    skipped = back.words("receive_override_options")
    fix = f"in master.cf, add {{}} to the receive_override_options of {back.name}"
    if "no_milters" not in skipped and back.settings.maps[0].get("smtpd_milters") != "":
        if back.get("smtpd_milters"):
            yield fault("milters see each message twice, since no_milters is missing", fix.format("no_milters"))
        else:
            yield warning("no_milters is missing, so any milter would see each message twice", fix.format("no_milters"))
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


def _add_option(service: PostfixService, option: str) -> str:
    return f"in master.cf, add `-o {option}` to {service.name}"
