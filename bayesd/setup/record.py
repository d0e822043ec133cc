"""What setup has changed, kept beside the settings file so that it can be undone.

The folder holds record.json, and below `before` and `after` a copy of each file as setup found it and as it left it.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from bayesd.errors import BayesdError
from bayesd.setup.host import Host
from bayesd.store.files import replacing

Contents = dict[Path, bytes | None]
"""None stands for no file."""


class Record(msgspec.Struct):
    host: Host
    files: list[Path] = []
    folders: list[Path] = []
    """Those that setup made, parents first."""
    started_daemon: bool = False

    @property
    def folder(self) -> Path:
        return record_folder(self.host.config_file)

    def copy_of(self, path: Path, when: str) -> Path:
        return self.folder / when / path.relative_to("/")

    def entering(self, changes: Contents) -> Contents:
        """Take note of changes. Gives the record's own files, which are to be written before those."""
        own: Contents = {}
        for path, new in changes.items():
            if path not in self.files:
                self.files.append(path)
                own[self.copy_of(path, "before")] = content(path)
            else:
                own[self.copy_of(path, "before")] = self._without_setup(path)
            own[self.copy_of(path, "after")] = new
        missing = (parent for path in changes for parent in reversed(path.parents) if not parent.exists())
        self.folders = list(dict.fromkeys([*self.folders, *missing]))
        return own | {self.folder / "record.json": msgspec.json.encode(self, enc_hook=str)}

    def undone(self) -> Contents:
        """Each file as it would be without setup. One that setup made stays if the operator has edited it."""
        return {path: self._without_setup(path) for path in self.files if not self.is_kept(path)}

    def is_kept(self, path: Path) -> bool:
        return not self.copy_of(path, "before").exists() and content(path) not in (
            None,
            content(self.copy_of(path, "after")),
        )

    def _without_setup(self, path: Path) -> bytes | None:
        """The operator's later edits are kept."""
        before, after = self.copy_of(path, "before"), self.copy_of(path, "after")
        if not before.exists() or content(path) in (None, content(after), content(before)):
            return content(before)
        merged = subprocess.run(["diff3", "--merge", "--text", path, after, before], capture_output=True)
        if merged.returncode:
            raise BayesdError(
                f"nothing was changed: {path} has been edited at or beside the lines that setup wrote. "
                f"Take those lines out, so that it is as {before}, or put it back as {after}"
            )
        return merged.stdout

    def remove(self) -> None:
        shutil.rmtree(self.folder)
        remove_empty(self.folders)


def record_folder(config_file: Path) -> Path:
    return config_file.resolve().with_suffix(".setup")


def read_record(config_file: Path) -> Record | None:
    file = record_folder(config_file) / "record.json"
    try:
        return msgspec.json.decode(file.read_bytes(), type=Record, dec_hook=lambda kind, text: kind(text))
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise BayesdError(f"{file} is damaged: {error}") from None


def content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def put(contents: Contents) -> Iterator[Path]:
    """Write or remove each file, whole or not at all, keeping its owner and mode. Yields the folders that it makes."""
    for path, new in contents.items():
        if new is None:
            path.unlink(missing_ok=True)
            continue
        for parent in reversed(path.parents):
            if not parent.exists():
                parent.mkdir()
                parent.chmod(0o700 if parent.suffix == ".setup" else 0o755)  # the copies may hold passwords
                yield parent
        with replacing(path, in_store=False) as draft:
            draft.write_bytes(new)
            draft.chmod(0o755 if new.startswith(b"#!") else 0o644)
            if path.exists():
                os.chown(draft, path.stat().st_uid, path.stat().st_gid)
                shutil.copymode(path, draft)


def remove_empty(folders: list[Path]) -> None:
    for folder in reversed(folders):
        with suppress(OSError):
            folder.rmdir()
