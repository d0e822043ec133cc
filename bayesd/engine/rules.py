"""The operator's rules: checking one, recording it, and finding the one that holds for a message."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from bayesd.config import Senders
from bayesd.engine.history import Selection
from bayesd.engine.users import UserNames
from bayesd.errors import InputError
from bayesd.mail.addresses import MAX_ADDRESS, are_aligned, is_public_suffix
from bayesd.mail.extract import Extract
from bayesd.store.ledger import Ledger
from bayesd.store.records import Action, Route, Rule
from bayesd.store.rules import all_rules, has_rules, is_ruled, rule_in_force, rules_in_force
from bayesd.store.snapshot import Snapshot

ANY_SENDER = ""
"""The sender of a level."""

_LABEL = re.compile(r"(?!-)[a-z0-9_-]{1,63}(?<!-)")
_LOCAL_PART = re.compile(r'[^\s"(),:;<>@\[\\\]*?]+')
_WHOLE_DOMAIN = re.compile(r"\*?@(?:\*?\.)?|\*?\.")  # as other filters' lists write it: *@, @, *@*., *. or .
_MOST_LABELS = 6  # of a parent domain that a rule is looked up for


class Rules:
    def __init__(self, ledger: Ledger, users: UserNames, settings: Senders) -> None:
        self._ledger, self._users, self._settings = ledger, users, settings

    def draft(
        self,
        action: Action | None,
        sender: str | None,
        user: str | None = None,
        domain: str | None = None,
        unverified: bool = False,
    ) -> Rule:
        """A rule from what the operator typed, ready for `set`. A level has no sender; a removal has no action."""
        if user is not None and domain is not None:
            raise InputError("a rule is for one user or for one domain, not both")
        name = ANY_SENDER if sender is None else _checked_sender(sender)
        if action and bool(name) != (action in ("allow", "block")):
            raise InputError(f"`{action}` takes no sender" if name else f"`{action}` needs a sender")
        if action == "allow" and "@" not in name and is_public_suffix(name):
            raise InputError(f"anybody can register a domain under {name}, so it cannot be allowed as a whole")
        if action == "allow" and not (unverified or self._settings.authserv_ids):
            raise InputError(
                "this site authenticates no sender (senders.authserv_ids is empty), so anybody could "
                "forge that address; set it, or add --unverified to accept the risk"
            )
        recipients = "" if domain is None else _checked_domain(domain.strip().removeprefix("@"))
        owner = "" if user is None else self._checked_user(user)
        return Rule(b"", action, name, owner, recipients, unverified and action == "allow")

    def set(self, drafts: Iterable[Rule], route: Route) -> list[bytes]:
        """Durably and all together. They hold for the very next message. Gives the stamps of the changes."""
        stamps, now = [], time.time_ns()
        with self._ledger.write() as commit:
            for draft in drafts:
                earlier = rule_in_force(commit, draft.sender, draft.scope)
                if earlier.effect != draft.effect if earlier else draft.action:
                    stamps.append(commit.new_stamp())
                    commit.enter(msgspec.structs.replace(draft, stamp=stamps[-1], route=route, time_ns=now))
        return stamps

    def in_force(self) -> list[Rule]:
        """The site's first, and then by scope and sender."""
        with self._ledger.read() as snapshot:
            return sorted(rules_in_force(snapshot), key=lambda rule: (rule.user, rule.domain, rule.sender))

    def history(self, selection: Selection) -> list[Rule]:
        """The selected records that set or removed a rule, newest first."""
        with self._ledger.read() as snapshot:
            selected = [rule for rule in all_rules(snapshot) if selection.matches(rule, self._users)]
        return sorted(selected, key=lambda rule: rule.stamp, reverse=True)

    def for_message(self, snapshot: Snapshot, extract: Extract) -> "RulesForMessage":
        return RulesForMessage(snapshot, self._users, extract)

    def _checked_user(self, text: str) -> str:
        name = self._users.name(text)
        if "@" in text or not _LOCAL_PART.fullmatch(name.partition("@")[0]):
            _checked_address(text.strip().removeprefix("<").removesuffix(">"))
        return name


class RulesForMessage:
    """The narrowest scope wins: a user, then their domain, then the site. Within a scope, the narrowest sender does."""

    def __init__(self, snapshot: Snapshot, users: UserNames, extract: Extract) -> None:
        self._snapshot, self._users, self._extract = snapshot, users, extract
        addresses = _senders(extract) if has_rules(snapshot) else ()
        names = {name for address in addresses for name in _names_for(address) if is_ruled(snapshot, name)}
        self._senders = sorted(names, key=lambda name: ("@" in name, len(name), name), reverse=True)
        self._has_levels = bool(addresses) and is_ruled(snapshot, ANY_SENDER)

    def find(self, user: str) -> tuple[Rule | None, Rule | None]:
        """The rule that decides for this user, or else the level by which the model's score is to be read."""
        level = None
        for scope in self._scopes(user) if self._senders or self._has_levels else ():
            for sender in self._senders:
                if (rule := rule_in_force(self._snapshot, sender, scope)) and self._holds(rule):
                    return rule, None
            if self._has_levels and not level:
                level = rule_in_force(self._snapshot, ANY_SENDER, scope)
                if level and level.action == "off":
                    return level, None
        return None, level

    def _scopes(self, user: str) -> list[str]:
        return [user, *(f"@{_ascii(domain)}" for domain in self._users.domains_of(user)), ""] if user else [""]

    def _holds(self, rule: Rule) -> bool:
        """A block holds for any From address, and for the envelope's. An allow holds only for a lone From address."""
        if rule.action == "block":
            return True
        address = self._extract.address
        if not (rule.unverified or self._extract.authenticated) or rule.sender not in _names_for(address):
            return False
        # Some domains hand their subdomains out to strangers.
        return "@" in rule.sender or are_aligned(rule.sender.encode(), _ascii(address.rpartition("@")[2]).encode())


def _senders(extract: Extract) -> set[str]:
    return {*extract.authors.decode().split("\n"), extract.envelope_sender.decode()}


def _names_for(address: str) -> Iterator[str]:
    """The senders that a rule may name to cover this address: itself, without its +detail, and its domains."""
    local, _, domain = address.rpartition("@")
    if local and domain and len(address.encode()) <= MAX_ADDRESS and len(domain := _ascii(domain)) <= MAX_ADDRESS:
        yield f"{local}@{domain}"
        if "+" in local[1:]:
            yield f"{local[0]}{local[1:].partition('+')[0]}@{domain}"
        labels = domain.split(".")
        for start in (0, *range(max(len(labels) - _MOST_LABELS, 1), len(labels) - 1)):
            yield ".".join(labels[start:])


def _ascii(domain: str) -> str:
    """As DNS writes it. Python's `idna` codec would also map letters to others, and so make two domains one."""
    if domain.isascii():
        return domain
    labels = domain.lower().split(".")
    return ".".join(label if label.isascii() else f"xn--{label.encode('punycode').decode()}" for label in labels)


def _checked_sender(text: str) -> str:
    name = text.strip()
    if bracketed := re.fullmatch(r"[^<>@]*<([^<>]*)>", name):  # as a mail client shows it
        name = bracketed[1]
    if whole := _WHOLE_DOMAIN.match(name):
        return _checked_domain(name[whole.end() :])
    return _checked_address(name) if "@" in name else _checked_domain(name)


def _checked_address(text: str) -> str:
    local, _, domain = text.rpartition("@")
    if not (_LOCAL_PART.fullmatch(local) and local.isprintable()) or len(text.encode()) > MAX_ADDRESS:
        raise InputError(f"{text[:80]!r} is not an address: {_what_is_wrong(text, 'name@example.com')}")
    return f"{local.lower()}@{_checked_domain(domain)}"


def _checked_domain(text: str) -> str:
    with suppress(UnicodeError):
        domain = _ascii(text.lower().removesuffix("."))
        *labels, top = domain.split(".")
        is_valid = labels and all(map(_LABEL.fullmatch, (*labels, top))) and not top.isdigit()
        if is_valid and text.isprintable() and len(domain) < MAX_ADDRESS:
            return domain
    raise InputError(f"{text[:80]!r} is not a domain: {_what_is_wrong(text, 'example.com')}")


def _what_is_wrong(text: str, example: str) -> str:
    if re.search(r"[*?]", text):
        return "patterns are not supported, but a domain covers all its addresses and subdomains"
    if re.search(r"[\s,;]", text):
        return "give one at a time, with no space, comma or semicolon"
    return "it is too long" if len(text) > MAX_ADDRESS else f"it is not like {example}"
