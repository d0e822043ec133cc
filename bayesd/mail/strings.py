"""StringZilla's searches, with types. They work on many bytes at once, where those of `bytes` take one at a time.

They are for fixed needles. One that a sender chooses goes to `bytes.find`, whose worst case is linear.
"""

from collections.abc import Callable

import stringzilla

contains: Callable[[bytes, bytes], bool] = stringzilla.contains
find: Callable[[bytes, bytes], int] = stringzilla.find
find_any: Callable[[bytes, bytes], int] = stringzilla.find_first_of
"""Where the first of any of these bytes is, or -1."""
translate: Callable[[bytes, bytes], bytes] = stringzilla.translate

LOWER_CASE = bytes(range(256)).lower()


def replace(text: bytes, old: bytes, new: bytes) -> bytes:
    """As `bytes.replace`, for what is rare."""
    return new.join(stringzilla.split(text, old)) if contains(text, old) else text
