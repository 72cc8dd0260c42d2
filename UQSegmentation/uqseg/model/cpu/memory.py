"""The allocator's settings."""

import ctypes
import functools
import platform

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


@functools.cache
def keep_freed_memory() -> None:
    """glibc gives each freed feature map back to the system, and a quarter of a pass then goes on page faults."""
    if platform.libc_ver()[0] == "glibc":
        for setting, megabytes in ((_M_MMAP_THRESHOLD, 32), (_M_TRIM_THRESHOLD, 256), (_M_TOP_PAD, 64)):
            ctypes.CDLL(None).mallopt(setting, megabytes << 20)
