"""Sparing the time that memory management takes, in loops over arrays and in large imports."""

import ctypes
import gc
import platform
from importlib import import_module
from types import ModuleType

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # of malloc.h


def keep_freed_memory() -> None:
    """By default glibc hands arrays of a few megabytes back to the kernel, and each batch pays in page faults."""
    if platform.libc_ver()[0] == "glibc":
        for option, megabytes in ((_MMAP_THRESHOLD, 32), (_TRIM_THRESHOLD, 128), (_TOP_PAD, 64)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


def import_large(name: str) -> ModuleType:
    """An import makes a million objects and little garbage, so collecting it meanwhile would add a third."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return import_module(name)
    finally:
        if collecting:
            gc.enable()
