"""What setup means to do. Making a plan changes nothing."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bayesd.config import Config, load_config


@dataclass
class Plan:
    config_file: Path
    config: Config
    """The settings as they will be."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Those to be written, by names such as "proxy.relay"."""
    files: dict[Path, str] = field(default_factory=dict)
    """The new text of each file that changes."""
    reasons: list[str] = field(default_factory=list)
    left_alone: list[str] = field(default_factory=list)
    """What setup does not do on this host, each with what the operator can do instead."""

    def set(self, name: str, value: object) -> None:
        earlier, existing = self.config, self.config_file if self.config_file.exists() else Path("/dev/null")
        self.config = load_config(existing, {"data": str(earlier.data_dir), **self.settings, name: value})
        if self.config != earlier:
            self.settings[name] = value

    def write(self, path: Path, text: str) -> None:
        if text != read_text(path):
            self.files[path.resolve()] = text

    def differences(self) -> Iterator[str]:
        for path, text in self.files.items():
            if (old := read_text(path)) is None:
                yield f"New file: {path}"
            else:
                yield from difflib.unified_diff(
                    old.splitlines(), text.splitlines(), str(path), str(path), n=1, lineterm=""
                )


def read_text(path: Path) -> str | None:
    """None if there is no such file. `as_bytes` gives back the same bytes, whatever their encoding and line ends."""
    return path.read_bytes().decode(errors="surrogateescape") if path.exists() else None


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def joined(*texts: str) -> str:
    """One after another, each on lines of its own."""
    return "".join(text if text.endswith("\n") else f"{text}\n" for text in texts if text)
