"""Keeping a long-lived process as small as what it is using."""

import ctypes
import gc
import platform
import threading
import time

_M_ARENA_MAX = -8  # from glibc's malloc.h
_TRIM_EVERY_S = 1


def hold_memory_level(workers: int) -> None:
    gc.freeze()
    gc.set_threshold(700)  # the command line all but stops collecting, which suits a short run
    if platform.libc_ver()[0] != "glibc":
        return
    # glibc spreads threads over eight heaps a core, and each stays as large as it ever was.
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_ARENA_MAX, workers)

    def trim() -> None:
        while True:
            time.sleep(_TRIM_EVERY_S)
            libc.malloc_trim(0)

    threading.Thread(target=trim, name="geodet-trim", daemon=True).start()
