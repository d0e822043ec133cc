"""Text for people at a terminal."""

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def progress(iterable: Iterable[T], total: int | None, text: str, unit: str = "messages") -> Iterable[T]:
    """Show a bar if the work takes long and somebody is watching."""
    if not sys.stderr.isatty():
        return iterable
    from tqdm import tqdm

    return tqdm(iterable, text, total, leave=False, delay=0.5, unit=f" {unit}")


def printable(text: str) -> str:
    """Mail may hold escape sequences and line ends, which must reach a terminal as plain text."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def warn(text: str) -> None:
    print(f"bayesd: {printable(text)}", file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def confirm(question: str, yes: bool) -> bool:
    """Whether to go on. Without a terminal, only --yes will do."""
    if yes:
        return True
    if sys.stdin.isatty():
        print(f"{question} [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return True
    print("Nothing was changed. Add --yes to go ahead.")
    return False
