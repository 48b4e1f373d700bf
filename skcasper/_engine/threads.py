"""Hold BLAS to one thread while the engine runs.

Its products are too small to gain from threads, and RPROP would amplify the last-bit
differences between thread counts.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# Most limits are global to the process, so the first thread in sets them and the last one
# out restores them. Those of MKL and OpenMP builds belong to a thread, which shows when a
# second one finds no limit in place. Then each thread restores its own.
_lock = threading.Lock()
_holders: set[object] = set()
_before: dict[Any, int] = {}
_per_thread: set[Any] = set()


@cache
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(library: Any, n_threads: int) -> None:
    # Recent threadpoolctl lets only one Python thread at a time change OpenBLAS's limit,
    # and ignores the others. Here one thread may set it and another restore it.
    hand_over = getattr(library, "clear_controlling_thread", lambda force: None)
    hand_over(force=True)
    library.set_num_threads(n_threads)
    hand_over(force=True)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Limit BLAS to one thread. It may be nested, and entered by several threads."""
    holder, changed = object(), {}
    try:
        with _lock:
            _holders.add(holder)
            for library in _libraries():
                if (n_threads := library.num_threads) != 1:
                    if library in _before:
                        _per_thread.add(library)
                    changed[library] = n_threads
                    _before.setdefault(library, n_threads)
                    _set_threads(library, 1)
        yield
    finally:
        with _lock:
            _holders.discard(holder)
            for library in _per_thread.intersection(changed):
                _set_threads(library, changed[library])
            while _before and not _holders:
                library, n_threads = _before.popitem()
                if library not in _per_thread:
                    _set_threads(library, n_threads)
