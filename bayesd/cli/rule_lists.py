"""Reading lists of senders: plain ones, and the welcomelist and blocklist lines of SpamAssassin's settings."""

import re
from pathlib import Path
from typing import NamedTuple

from bayesd.errors import InputError
from bayesd.store.records import Action

_COMMENT = re.compile(r"(?:^|\s)#.*")
_DIRECTIVE = re.compile(r"(un)?(?:def_)?(welcome|white|block|black)list_(from|auth|from_spf|from_dkim|from_rcvd)", re.I)
_WITH_SECOND_ARGUMENT = ("from_dkim", "from_rcvd")  # a signer or a relay, where the others have more senders


class Entry(NamedTuple):
    action: Action | None
    sender: str | None
    place: str = ""
    """The file and line that it is from, if any."""


def read_list(file: Path, action: Action | None) -> list[Entry]:
    """With an action, a plain line is a sender to give it to. With none, it is some other setting of SpamAssassin's."""
    entries = []
    for number, line in enumerate(_read(file).splitlines(), 1):
        if not (line := _COMMENT.sub("", line).strip()):
            continue
        place, (first, *rest) = f"{file}, line {number}", line.split()
        if directive := _DIRECTIVE.fullmatch(first):
            kind: Action = "allow" if directive[2].lower() in ("welcome", "white") else "block"
            if action and action != kind:
                raise InputError(f"{place}: {first} is no {action} rule; `bayesd rules --import` takes both kinds")
            senders = rest[:1] if directive[3].lower() in _WITH_SECOND_ARGUMENT else rest
            entries += [Entry(None if directive[1] else kind, sender.strip(","), place) for sender in senders]
        elif action:
            entries.append(Entry(action, line.strip('",; \t'), place))
    if not entries:
        other = "; for a plain list, use `bayesd allow --import` or `bayesd block --import`"
        raise InputError(f"{file} lists no sender" if action else f"{file} has no welcomelist or blocklist line{other}")
    return entries


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{file}: not UTF-8 text; save it as UTF-8") from None
