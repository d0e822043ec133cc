"""Dovecot's settings, as its own `doveconf` reads them. Versions 2.3 and 2.4 lay Sieve's out differently."""

import shlex
import subprocess
from collections.abc import Iterator
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

from bayesd.doctor.programs import find_program
from bayesd.errors import ConfigError


class Block:
    """The settings between a pair of braces, and the blocks within, by titles such as "service imap"."""

    def __init__(self) -> None:
        self.settings: dict[str, str] = {}
        self.blocks: dict[str, Block] = {}

    def get(self, name: str) -> str:
        return self.settings.get(name, "")

    def block(self, title: str) -> "Block":
        return self.blocks.get(title) or Block()

    def named(self, kind: str) -> dict[str, "Block"]:
        """The blocks of one kind, by their names."""
        titles = (title.partition(" ") for title in self.blocks)
        return {name.strip('"'): self.blocks[word + space + name] for word, space, name in titles if word == kind}

    def words(self, name: str) -> list[str]:
        """A list, which 2.3 writes as words and 2.4 as a block of `word = yes`."""
        listed = [word for word, value in self.block(name).settings.items() if value == "yes"]
        return listed + self.get(name).replace(",", " ").split()


class DovecotConfig(NamedTuple):
    file: Path
    root: Block

    @property
    def version(self) -> str:
        return "2.4" if self.root.get("dovecot_config_version") else "2.3"

    @property
    def sieve(self) -> Block:
        return self.root if self.version == "2.4" else self.root.block("plugin")

    def socket(self, name: str) -> Path:
        return Path(self.root.get("base_dir") or "/run/dovecot", name)

    def has_plugin(self, protocol: str, plugin: str) -> bool:
        own, shared = (each.words("mail_plugins") for each in (self.root.block(f"protocol {protocol}"), self.root))
        return plugin in (own + shared if self.version == "2.4" else own or shared)

    def numbered(self, pattern: str) -> Iterator[int]:
        """The numbers that 2.3 reads of a setting such as "sieve_before{}": it stops at the first gap."""
        first = pattern.format("" if pattern.endswith("{}") else 1)
        return takewhile(lambda n: self.sieve.get(pattern.format(n) if n > 1 else first), count(1))

    def scripts(self) -> list[Path]:
        """The operator's Sieve scripts that run before or after a user's own, at delivery or on an IMAP event."""
        if self.version == "2.4":
            return [Path(script.get("path")) for script in self.root.named("sieve_script").values()]
        kinds = ("sieve_before{}", "sieve_after{}")
        names = [kind.format(n if n > 1 else "") for kind in kinds for n in self.numbered(kind)]
        for number in self.numbered("imapsieve_mailbox{}_name"):
            names += [f"imapsieve_mailbox{number}_before", f"imapsieve_mailbox{number}_after"]
        return [Path(place.removeprefix("file:").partition(";")[0]) for place in map(self.sieve.get, names) if place]


def read_dovecot(folder: Path | None) -> DovecotConfig | None:
    """None if Dovecot is not installed and no folder is named."""
    doveconf = find_program("doveconf")
    if doveconf is None:
        if folder:
            raise ConfigError("Dovecot's settings cannot be read: doveconf is not installed")
        return None
    command = [doveconf, *(["-c", str(folder.absolute() / "dovecot.conf")] if folder else []), "-a"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise ConfigError(f"Dovecot's settings cannot be read: {done.stderr.strip()}")
    heading, *lines = done.stdout.splitlines()
    return DovecotConfig(Path(heading.partition(": ")[2]), _parse(lines))


def _parse(lines: list[str]) -> Block:
    open_blocks = [Block()]
    for line in map(str.strip, lines):
        name, equals, value = line.partition(" =")
        if equals:
            value = value.strip()
            open_blocks[-1].settings[name] = "".join(shlex.split(value)) if value[:1] == '"' else value
        elif line.endswith("{"):
            title, siblings = line[:-1].strip(), open_blocks[-1].blocks
            open_blocks.append(siblings.setdefault(f"{title} {len(siblings)}" if title in siblings else title, Block()))
        elif line == "}":
            open_blocks.pop()
    return open_blocks[0]
