"""Choosing how bayesd attaches to this Postfix, and the changes that it takes.

LMTP is preferred, since each recipient gets their own verdict there. The milter fits nearly every other site.
"""

import os
import pwd
import re
import tempfile
from pathlib import Path

from bayesd.address import format_address
from bayesd.daemon.mail_loop import leads_to
from bayesd.doctor.doveconf import DovecotConfig
from bayesd.doctor.postconf import FILTERS, TRANSPORTS, PostfixConfig, with_tables
from bayesd.doctor.site import is_local
from bayesd.errors import BayesdError
from bayesd.setup.dovecot import LMTP_SOCKET, drops_domains, takes_every_account
from bayesd.setup.listeners import for_postfix, turn_on
from bayesd.setup.plan import Plan, read_text
from bayesd.setup.postfix_draft import PostfixDraft, settings_in
from bayesd.setup.recipes import recipe

_SPAM_FILTER = re.compile(r"(?i)[^\s,{]*(?:rspamd|:11332|spamass|spamc|amavis|mimedefang|bogofilter|dspam)[^\s,}]*")
_MAILBOX_TRANSPORTS = ("virtual_transport", "mailbox_transport", "local_transport")


def plan_postfix(plan: Plan, postfix: PostfixConfig, dovecot: DovecotConfig | None) -> None:
    """`dovecot` is None unless it takes our recipe."""
    with tempfile.TemporaryDirectory() as scratch:
        draft = PostfixDraft(postfix, Path(scratch))
        planner = _Planner(plan, postfix, dovecot, draft)
        planner.attach()
        if dovecot is None:
            planner.take_reports()
        draft.enter_in(plan)


class _Planner:
    def __init__(self, plan: Plan, postfix: PostfixConfig, dovecot: DovecotConfig | None, draft: PostfixDraft) -> None:
        self._plan, self._postfix, self._dovecot, self._draft = plan, postfix, dovecot, draft
        self._main = postfix.main
        self._submission = [each for each in postfix.servers if each.is_submission]
        self._inbound = [each for each in postfix.servers if each.is_inbound]

    def attach(self) -> None:
        if any(self._reaches("milter", each.milters) for each in self._inbound):
            self._plan.reasons.append("Postfix already has bayesd as a milter.")
            return
        if self._has_proxy():
            self._plan.reasons.append("Postfix already passes mail through bayesd.")
        else:
            self._shadow_other_filter()
            if not (self._join_lmtp() or self._deliver_local_mail()):
                self._add_milter()
                return
        self._show_outgoing_mail()

    def _reaches(self, listener: str, text: str) -> bool:
        ours = self._plan.config.listeners.get(listener)
        return ours is not None and any(leads_to(address, ours) for address in self._postfix.destinations(text))

    def _has_proxy(self) -> bool:
        """Without a next hop of ours, a route to the usual port is another filter's."""
        routes = [*self._postfix.transports(), *(each.get(name) for each in self._inbound for name in FILTERS)]
        return bool(self._plan.config.proxy.relay) and self._reaches("proxy", " ".join(routes))

    def _shadow_other_filter(self) -> None:
        signs = [each.get(name) for each in self._inbound for name in FILTERS]
        commands = [self._main["mailbox_command"], *(each.milters for each in self._inbound)]
        if "procmail" in self._main["mailbox_command"]:
            commands.append(re.sub("#.*", "", read_text(Path("/etc/procmailrc")) or ""))
        if other := next(filter(None, signs + _SPAM_FILTER.findall(" ".join(commands))), None):
            self._plan.set("headers.shadow", True)
            self._plan.reasons.append(
                f"Mail already passes another filter ({other}), so bayesd starts in shadow mode: it learns and adds "
                "X-Bayesd, and junks nothing. `bayesd setup --switch` ends that."
            )

    def _join_lmtp(self) -> bool:
        """Go between Postfix and the LMTP server that it delivers to."""
        used = {name: self._main[name] for name in _MAILBOX_TRANSPORTS if self._main[TRANSPORTS[name]]}
        route = next((value for value in used.values() if value.startswith("lmtp:")), None)
        relay = route and self._relay_for(route.removeprefix("lmtp:"))
        rewrites_addresses = any(
            each.get("lmtp_generic_maps") for each in self._postfix.services if each.name == "lmtp"
        )
        if not relay or rewrites_addresses or (used.get("virtual_transport") or route) != route:
            return False
        tables = with_tables(f"{self._main['transport_maps']} {self._main['mailbox_transport_maps']}")
        if route in re.split(r"[\s,={}]+", tables):  # mail that a table sends there would pass us by
            return False
        if self._dovecot and drops_domains(self._dovecot):
            self._name_users_by_account()
        address = self._turn_on_lmtp(relay)
        for name in (name for name, value in used.items() if value == route):
            self._draft.set(name, settings_in(recipe("config/postfix/lmtp/main.cf", address))["virtual_transport"])
        self._plan.reasons.append(
            f"Postfix delivers by LMTP ({route}), so bayesd goes in between, where each user gets their own verdict."
        )
        return True

    def _relay_for(self, destination: str) -> str | None:
        """Only Postfix may use a socket in its queue, so Dovecot gets another for us."""
        if destination.startswith("unix:"):
            path = Path(self._main["queue_directory"], destination.removeprefix("unix:"))
            listeners = self._dovecot.root.block("service lmtp").named("unix_listener") if self._dovecot else {}
            if self._dovecot and any(self._dovecot.socket(name).resolve() == path.resolve() for name in listeners):
                return f"lmtp://unix:{self._dovecot.socket(LMTP_SOCKET)}"
            return None
        addresses = list(self._postfix.destinations(destination))
        wants_more = (
            self._main["lmtp_tls_security_level"] not in ("", "none") or self._main["lmtp_sasl_auth_enable"] == "yes"
        )
        if len(addresses) != 1 or (wants_more and not is_local(addresses[0])):
            return None
        return f"lmtp://{format_address(addresses[0])}"

    def _deliver_local_mail(self) -> bool:
        """Where Postfix itself fills the mailboxes of the host's accounts, Sieve never runs. Hand that to Dovecot."""
        dovecot, main = self._dovecot, self._main
        is_plain = main["local_transport"].partition(":")[0] == "local" and _has_no_rules(main["mailbox_command"])
        others = ("virtual_mailbox_domains", "mailbox_transport", "mailbox_transport_maps", "mailbox_command_maps")
        if not (dovecot and takes_every_account(dovecot) and main["mydestination"] and is_plain):
            return False
        if any(main[name] for name in others):
            return False
        places = self._turn_on_lmtp(f"lmtp://unix:{dovecot.socket(LMTP_SOCKET)}") | {
            "/etc/postfix": self._postfix.folder
        }
        self._draft.add_settings(recipe("config/postfix/lmtp-local/main.cf", places))
        self._plan.write(
            self._postfix.folder / "bayesd-accounts", recipe("config/postfix/lmtp-local/bayesd-accounts", places)
        )
        self._plan.set("users.local_domains", self._local_domains())
        self._plan.reasons.append(
            "Postfix fills the mailboxes of this host's accounts itself, which Sieve cannot sort. It will hand that "
            "mail through bayesd to Dovecot by LMTP, where each user gets their own verdict and spam is filed in Junk."
        )
        return True

    def _name_users_by_account(self) -> None:
        """Where users log in without a domain, their mail must be scanned under that name too."""
        users = self._plan.config.users
        if not (self._main["virtual_mailbox_domains"] or users.local_domains or users.default_domain):
            self._plan.set("users.local_domains", self._local_domains())

    def _local_domains(self) -> list[str]:
        words = re.split(r"[\s,]+", with_tables(self._main["mydestination"]))
        lists = (
            re.sub("#.*", "", read_text(Path(word)) or "").split() if word[:1] == "/" else [word] for word in words
        )
        return sorted({name.lower() for names in lists for name in names if re.fullmatch(r"[\w.-]+", name)})

    def _turn_on_lmtp(self, relay: str) -> dict[str, object]:
        """Gives the proxy's address, as a place to put in the recipes."""
        self._plan.set("proxy.protocol", "lmtp")
        self._plan.set("proxy.relay", relay)
        self._draft.add_transports(recipe("config/postfix/lmtp/master.cf"))
        return {"inet:127.0.0.1:10025": for_postfix(turn_on(self._plan, "proxy", self._postfix))}

    def _milter_recipe(self, name: str) -> dict[str, str]:
        address = for_postfix(turn_on(self._plan, "milter", self._postfix))
        return settings_in(recipe(f"config/postfix/{name}/main.cf", {"inet:127.0.0.1:10028": address}))

    def _add_milter(self) -> None:
        if not self._inbound or any(
            each.get("smtpd_proxy_filter") or each.get("smtpd_milter_maps") for each in self._inbound
        ):
            raise BayesdError(
                "nothing was changed: this Postfix does not deliver by LMTP, and a milter would not see its mail, for "
                "want of an smtp service or because of smtpd_proxy_filter or smtpd_milter_maps. To filter after the "
                f"queue, add these lines to master.cf:\n\n{recipe('config/postfix/content-filter/master.cf')}"
            )
        ours = self._milter_recipe("milter")["smtpd_milters"]
        self._draft.set("smtpd_milters", f"{self._draft.written('smtpd_milters')} {ours}".strip())
        for service in self._inbound + self._submission:
            if service.has_option("smtpd_milters"):
                self._draft.set_option(service, "smtpd_milters", self._draft.written("smtpd_milters", service), ours)
        if not self._plan.config.proxy.relay:
            self._plan.set("proxy.listen", "off")
        if self._main["local_transport"].partition(":")[0] == "local" and not self._main["mailbox_transport"]:
            self._name_users_by_account()
        self._plan.reasons.append(
            "Postfix's delivery is not one that bayesd can join by LMTP, so bayesd becomes its last milter."
        )
        deliveries = " ".join([self._main["mailbox_command"], *self._postfix.transports(), *self._pipes()])
        if not (self._dovecot and re.search("dovecot|lmtp:", deliveries)):
            self._plan.left_alone.append(
                "Spam gets the header `X-Spam-Flag: YES`, but filing it in Junk is up to whatever delivers your mail. "
                "With procmail, add this to /etc/procmailrc:\n\n:0\n* ^X-Spam-Flag: YES\n.Junk/"
            )

    def _pipes(self) -> list[str]:
        """The commands of the transports that main.cf delivers by."""
        names = {transport.partition(":")[0] for transport in self._postfix.transports()}
        return [
            self._draft.entry(each) for each in self._postfix.services if each.command == "pipe" and each.name in names
        ]

    def _show_outgoing_mail(self) -> None:
        services = [each for each in self._submission if "no_milters" not in each.words("receive_override_options")]
        for service in services:
            if not self._reaches("milter", service.milters):
                ((name, value),) = self._milter_recipe("outgoing").items()
                self._draft.set(name, value)
                self._draft.set_option(
                    service, "smtpd_milters", self._draft.written("smtpd_milters", service), f"${name}"
                )
        if services:
            self._plan.reasons.append("The submission service shows bayesd outgoing mail, so that replies teach ham.")

    def take_reports(self) -> None:
        """Without Dovecot's moves, users need another way to report."""
        version = tuple(map(int, re.findall(r"\d+", self._main["mail_version"])[:2]))
        if self._draft.written("bayesd_submission") or not self._submission or version < (3, 7):
            return
        address, domain = turn_on(self._plan, "feedback", self._postfix), f"reports.{self._main['mydomain']}"
        if isinstance(address, str):
            return
        places = {"[127.0.0.1]:10027": "[{}]:{}".format(*address), "reports.example.com": domain}
        self._draft.add_settings(recipe("config/postfix/feedback/main.cf", places))
        self._draft.add_transports(recipe("config/postfix/feedback/master.cf"))
        for service in self._submission:
            rules = self._draft.written("smtpd_recipient_restrictions", service)
            self._draft.set_option(service, "smtpd_recipient_restrictions", "$bayesd_submission", rules)
            if not service.get("smtpd_sender_login_maps"):
                self._draft.set_option(service, "smtpd_sender_login_maps", "$bayesd_sender_logins")
        self._plan.reasons.append(f"Users report mistakes by forwarding mail to spam@{domain} and ham@{domain}.")


def _has_no_rules(mailbox_command: str) -> bool:
    """Debian makes procmail the mailbox command whenever it is installed, though nobody may have rules for it."""
    if mailbox_command.partition(" ")[0].rpartition("/")[2] != "procmail":
        return not mailbox_command
    files = ["/etc/procmailrc", *(f"{account.pw_dir}/.procmailrc" for account in pwd.getpwall())]
    return "/" not in mailbox_command.partition(" ")[2] and not any(os.access(file, os.F_OK) for file in files)
