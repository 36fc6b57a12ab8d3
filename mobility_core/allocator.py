"""Sparing the time that memory management takes, in loops over arrays and in large imports."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # of malloc.h


def keep_freed_memory() -> None:
    """By default glibc hands arrays of a few megabytes back to the kernel, and each batch pays in page faults."""
    if platform.libc_ver()[0] == "glibc":
        for option, megabytes in ((_MMAP_THRESHOLD, 32), (_TRIM_THRESHOLD, 128), (_TOP_PAD, 64)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


@contextmanager
def large_imports() -> Iterator[None]:
    """Importing TensorFlow or MLflow makes a million objects and little garbage. Looking for it would add a third."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.freeze()  # with the next line, this makes all objects old, and those are seldom looked at
            gc.unfreeze()
            gc.enable()
