"""Keeps a process that runs for months from holding memory that it no longer uses."""

import contextlib
import ctypes
import gc

_M_ARENA_MAX = -8
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def share_one_heap() -> None:
    """Call it before any thread starts. glibc would give each a heap that stays at its peak."""
    with contextlib.suppress(AttributeError):  # some other C library
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def settle_in() -> None:
    """What start-up made stays for good, and requests make many objects but few cycles."""
    gc.freeze()
    # Collections are then rare, so the older generations must not wait for ten of them each.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, 1, 1)
