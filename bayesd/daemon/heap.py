"""Lets one large message use the memory of the last. See mallopt(3); other C libraries than glibc are left alone.

By default a large buffer comes fresh from the kernel and goes straight back, and the faults on its pages cost more
than all else that is done with the message.
"""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGEST_REUSED = 32 << 20  # the most that glibc allows
_MOST_KEPT = 128 << 20

_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "gnu_get_libc_version")


def keep_freed_memory() -> None:
    if _IS_GLIBC:
        _libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED)
        _libc.mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT)
        _libc.mallopt(_M_ARENA_MAX, 1)  # the free end of a thread's own heap would never be returned


def return_freed_memory() -> None:
    if _IS_GLIBC:
        _libc.malloc_trim(0)
