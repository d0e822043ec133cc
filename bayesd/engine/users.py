"""The one rule that names a user, whichever way their mail or their report came."""

import re
from functools import lru_cache
from pathlib import Path

from bayesd.config import Users
from bayesd.errors import ConfigError, InputError
from bayesd.verdict import OPERATOR

_LONGEST = 320  # RFC 5321 section 4.5.3.1, for both parts together
_NOBODY = "<>"


class UserNames:
    def __init__(self, settings: Users) -> None:
        self._delimiters, self._default_domain = settings.delimiters, settings.default_domain.lower()
        self._aliases = self._read_aliases(Path(settings.alias_file)) if settings.alias_file else {}
        self._known = lru_cache(4096)(self.name)

    def name(self, address: str | None) -> str:
        """The user whom an address or a login stands for. None is the operator, and no text is."""
        if address is None:
            return OPERATOR
        name = self._plain(address)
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

    def _plain(self, address: str) -> str:
        address = address.strip().removeprefix("<").removesuffix(">").lower()
        local, at, domain = address.rpartition("@")
        if not at:
            local, domain = address, self._default_domain
        local = local.strip('"')
        for delimiter in self._delimiters:
            local = local[:1] + local[1:].partition(delimiter)[0]
        return f"{local}@{domain.rstrip('.')}" if local and domain else local

    def _read_aliases(self, path: Path) -> dict[str, str]:
        """Read `alias user` lines, as in Postfix's virtual table, and follow each chain to its end."""
        try:
            text = path.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise ConfigError(f"users.alias_file: cannot read {path}: {error}") from None
        aliases = {}
        for line in re.sub(r",\s*\n(?=[ \t])", ",", re.sub("#.*", "", text)).splitlines():
            words = [self._plain(word) for word in re.findall(r"[^\s,:;]+", line)]
            if len(words) == 1:
                raise ConfigError(f"{path}: expected an alias and then its user, not {line.strip()!r}")
            # An alias for several people is nobody's in particular, and a catch-all would swallow real mailboxes.
            if len(words) == 2 and all(words):
                aliases[words[0]] = words[1]
        return {alias: _follow(alias, aliases, path) for alias in aliases}


def _follow(alias: str, aliases: dict[str, str], path: Path) -> str:
    visited = set()
    while aliases.get(alias, alias) != alias:
        if alias in visited:
            raise ConfigError(f"{path}: the alias {alias} leads back to itself")
        visited.add(alias)
        alias = aliases[alias]
    return alias
