"""The one rule that names a user, whichever way their mail or their report came."""

import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from textwrap import dedent

from bayesd.config import Users
from bayesd.errors import ConfigError, InputError
from bayesd.verdict import OPERATOR

_LONGEST = 320  # RFC 5321 section 4.5.3.1, for both parts together
_NOBODY = "<>"


class UserNames:
    def __init__(self, settings: Users) -> None:
        self._delimiters, self._default_domain = settings.delimiters, settings.default_domain.lower().lstrip("@")
        self._local_domains = {domain.lower() for domain in settings.local_domains}
        self._aliases = self._read_aliases(Path(settings.alias_file)) if settings.alias_file else {}
        self._alias_domains = defaultdict[str, set[str]](set)
        for alias, user in self._aliases.items():
            if "@" in alias and "@" not in user:
                self._alias_domains[user].add(alias.rpartition("@")[2])
        self._known = lru_cache(4096)(self.name)

    def name(self, address: str | None) -> str:
        """The user whom an address or a login stands for. None is the operator, and no text is."""
        if address is None:
            return OPERATOR
        name = self._key(self._whole(address), self._aliases)
        if not name or len(name) > _LONGEST or not name.isprintable():
            raise InputError(f"{address[:80]!r} is not a user's name or address")
        return self._aliases.get(name, name)

    def recipient(self, address: str) -> str:
        """As `name`, but mail is scanned whatever its address."""
        try:
            return (self._known if len(address) <= _LONGEST else self.name)(address)  # the cache keeps it whole
        except InputError:
            return _NOBODY

    def is_of(self, user: str, stored: str) -> bool:
        """Whether a stored name is this user's. It may date from before an alias or the default domain was set."""
        return stored == user or (stored != OPERATOR and self.recipient(stored) == user)

    def domains_of(self, user: str) -> list[str]:
        """Their name's own domain comes first. A login that has none is in the domains of its aliases."""
        own = user.rpartition("@")[2] if "@" in user else ""
        local = self._local_domains if own == self._default_domain else ()
        return [*filter(None, [own]), *sorted({*local, *self._alias_domains.get(user, ())} - {own})]

    def _whole(self, address: str) -> str:
        address = address.strip().removeprefix("<").removesuffix(">").lower()
        local, at, domain = address.rpartition("@")
        if not at:
            local, domain = address, self._default_domain
        elif domain.rstrip(".") in self._local_domains:
            domain = self._default_domain
        local = local.strip('"')
        return f"{local}@{domain.rstrip('.')}" if local and domain else local

    def _without_detail(self, name: str) -> str:
        local, at, domain = name.rpartition("@") if "@" in name else (name, "", "")
        for delimiter in self._delimiters:
            local = local[:1] + local[1:].partition(delimiter)[0]
        return local + at + domain

    def _key(self, name: str, aliases: dict[str, str]) -> str:
        """As Postfix looks an address up: with its detail, and then without."""
        return name if name in aliases else self._without_detail(name)

    def _read_aliases(self, path: Path) -> dict[str, str]:
        aliases = {}
        for line in _logical_lines(path):
            words = [self._whole(word) for word in re.findall(r"[^\s,:;]+", line)]
            if len(words) == 1:
                raise ConfigError(f"{path}: expected an alias and then its user, not {line.strip()!r}")
            # An alias for several people is nobody's in particular, and a catch-all would swallow real mailboxes.
            if len(words) == 2 and all(words):
                aliases[words[0]] = words[1]
        return {alias: self._follow(alias, aliases, path) for alias in aliases}

    def _follow(self, alias: str, aliases: dict[str, str], path: Path) -> str:
        visited = set()
        while (target := self._key(aliases.get(alias, alias), aliases)) != alias:
            if alias in visited:
                raise ConfigError(f"{path}: the alias {alias} leads back to itself")
            visited.add(alias)
            alias = target
        return self._without_detail(alias)


def _logical_lines(path: Path) -> list[str]:
    """Without comments. An indented line continues the one before it, as in Postfix's tables."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"users.alias_file: cannot read {path}: {error}") from None
    filled = "\n".join(filter(str.strip, re.sub("#.*", "", text).splitlines()))
    return re.split(r"\n(?![ \t])", dedent(filled))
