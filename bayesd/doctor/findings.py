"""What a check says."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """A fault stops, bounces or exposes mail or feedback. A warning may be intended, or only makes things worse."""

    level: Literal["ok", "warning", "fault"]
    text: str
    fix: str | None = None


def ok(text: str) -> Finding:
    return Finding("ok", text)


def warning(text: str, fix: str) -> Finding:
    return Finding("warning", text, fix)


def fault(text: str, fix: str) -> Finding:
    return Finding("fault", text, fix)
