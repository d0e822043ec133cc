"""Postfix's settings, as its own `postconf` reads and expands them."""

import re
import subprocess
from collections import ChainMap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bayesd.address import Address
from bayesd.doctor.programs import find_program
from bayesd.doctor.site import is_local
from bayesd.errors import ConfigError

_PORTS = {"smtp": "25", "submission": "587", "submissions": "465", "smtps": "465"}
_TCP = re.compile(r"(?:\[(?:ipv6:)?([^\]\s]+)\]|([\w.-]+)):(\d{1,5})(?![\w.])")
_UNIX = re.compile(r"\bunix:([^\s,}]+)")
_TABLE = re.compile(r"\b(?:hash|btree|lmdb|cdb|dbm|texthash|regexp|pcre|cidr):(/[^\s,}]+)")
_RESTRICTIONS = ("client", "helo", "sender", "relay", "recipient", "data", "end_of_data")
_MOST_TABLE_BYTES = 16 * 1024 * 1024

FILTERS = ("content_filter", "smtpd_proxy_filter")
TRANSPORTS = {
    "virtual_transport": "virtual_mailbox_domains",
    "mailbox_transport": "mydestination",
    "local_transport": "mydestination",
    "relay_transport": "relay_domains",
    "default_transport": "myhostname",
}
"""Each is used only if the setting beside it is not empty."""


class PostfixService(NamedTuple):
    """An entry of master.cf. Its settings are its -o options over those of main.cf."""

    name: str
    kind: str
    command: str
    settings: ChainMap[str, str]

    def get(self, name: str) -> str:
        return self.settings.get(name, "")

    def words(self, name: str) -> list[str]:
        return self.get(name).replace(",", " ").split()

    def has_option(self, name: str) -> bool:
        return name in self.settings.maps[0]

    def addresses(self) -> list[Address]:
        """Where it listens."""
        if self.kind != "inet":
            return [f"{self.get('queue_directory')}/private/{self.name}"]
        host, _, port = self.name.rpartition(":")
        port = _PORTS.get(port, port)
        names = {"all": ["0.0.0.0", "::"], "loopback-only": ["127.0.0.1", "::1"]}
        hosts = [host] if host else [each for word in self.words("inet_interfaces") for each in names.get(word, [word])]
        return [(host.strip("[]"), int(port)) for host in hosts if port.isdigit()]

    @property
    def is_submission(self) -> bool:
        """Whether it is where users who have logged in send mail, rather than where other servers do."""
        is_closed = any(
            re.search(r"permit_sasl_authenticated[\s,]+reject\s*$", self.get(f"smtpd_{stage}_restrictions"))
            for stage in _RESTRICTIONS
        )
        port = self.name.rpartition(":")[2]
        return self.get("smtpd_sasl_auth_enable") == "yes" and (is_closed or _PORTS.get(port, port) in ("587", "465"))

    @property
    def is_inbound(self) -> bool:
        """Whether other servers send mail here. Not so where users do, or where a filter hands mail back."""
        clears_filter = any(self.has_option(name) and not self.get(name) for name in FILTERS)
        return not (self.is_submission or (clears_filter and all(map(is_local, self.addresses()))))

    @property
    def milters(self) -> str:
        is_off = "no_milters" in self.words("receive_override_options")
        return "" if is_off else self.get("smtpd_milters")

    def restrictions(self) -> str:
        """All its access rules as one text, with the restriction classes and the tables that they name."""
        text = with_tables(" ".join(self.get(f"smtpd_{stage}_restrictions") for stage in _RESTRICTIONS))
        classes = set(self.words("smtpd_restriction_classes"))
        while used := classes.intersection(re.findall(r"[\w-]+", text)):
            classes -= used
            text += " " + with_tables(" ".join(map(self.get, used)))
        return text


class PostfixConfig(NamedTuple):
    folder: Path
    """Where main.cf was read. A copy of that file may still name the original's folder as config_directory."""
    main: dict[str, str]
    services: list[PostfixService]
    overridden: dict[str, str]
    """The values in main.cf that a later line replaces."""

    @property
    def servers(self) -> list[PostfixService]:
        return [service for service in self.services if service.command == "smtpd"]

    def transports(self) -> list[str]:
        """Those that main.cf delivers by, and the table of those for local mailboxes."""
        named = [self.main[name] for name, domains in TRANSPORTS.items() if self.main[domains]]
        return named + re.findall(
            r"\b[\w-]+:(?:inet|unix):\S+", with_tables(self.main["mailbox_transport_maps"]).partition("\n")[2]
        )

    def destinations(self, text: str) -> Iterator[Address]:
        """The addresses that a setting or a table names. A socket's path may be meant inside the queue's chroot."""
        for bracketed, host, port in _TCP.findall(text):
            yield bracketed or host, int(port)
        for path in _UNIX.findall(text):
            yield path
            yield f"{self.main['queue_directory']}/{path}"


def read_postfix(folder: Path | None) -> PostfixConfig | None:
    """None if Postfix is not installed and no folder is named."""
    postconf, warnings = find_program("postconf"), []
    if postconf is None:
        if folder:
            raise ConfigError("Postfix's settings cannot be read: postconf is not installed")
        return None

    def lines(flags: str) -> list[str]:
        command = [postconf, flags, *(["-c", str(folder.absolute())] if folder else [])]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise ConfigError(f"Postfix's settings cannot be read: {done.stderr.strip()}")
        warnings.append(done.stderr)
        return done.stdout.splitlines()

    main, options = _assignments(lines("-x")), _assignments(lines("-xP"))
    services = []
    for name, kind, *_, command in (line.split()[:8] for line in lines("-M")):
        prefix = f"{name}/{kind}/"
        own = {key.removeprefix(prefix): value for key, value in options.items() if key.startswith(prefix)}
        services.append(PostfixService(name, kind, command, ChainMap(own, main)))
    overridden = _assignments(re.findall("overriding earlier entry: (.*)", warnings[0]))
    return PostfixConfig(folder.absolute() if folder else Path(main["config_directory"]), main, services, overridden)


def with_tables(text: str) -> str:
    """A setting, followed by the source of each file table that it names. Other kinds of table cannot be listed."""
    for path in _TABLE.findall(text):
        with suppress(OSError), Path(path).open(errors="replace") as table:
            text += "\n" + re.sub(r"(?m)^[ \t]*#.*", "", table.read(_MOST_TABLE_BYTES))
    return text


def _assignments(lines: list[str]) -> dict[str, str]:
    return {name.strip(): value.strip() for name, _, value in (line.partition("=") for line in lines)}
