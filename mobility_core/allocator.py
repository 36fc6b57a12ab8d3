"""Reusing freed memory, for loops that make and drop arrays of a few megabytes."""

import ctypes
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # of malloc.h


def keep_freed_memory() -> None:
    """By default glibc hands such arrays back to the kernel, and every batch then pays for thousands of page faults."""
    if platform.libc_ver()[0] == "glibc":
        for option, megabytes in ((_MMAP_THRESHOLD, 32), (_TRIM_THRESHOLD, 128), (_TOP_PAD, 64)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)
