"""A lock that a fork waits for.

A child forked while another thread has a SQLite file open would take that thread's locks on the
file for its own, and wait for them for ever.
"""

import os
import threading
import weakref

_WAIT_SECONDS = 60

_locks: "weakref.WeakSet[threading.RLock]" = weakref.WeakSet()
_registry_lock = threading.Lock()
_held: "list[threading.RLock]" = []


def fork_safe_lock() -> "threading.RLock":
    lock = threading.RLock()
    with _registry_lock:
        _locks.add(lock)
    return lock


def _before_fork() -> None:
    _registry_lock.acquire()
    _held.extend(lock for lock in list(_locks) if lock.acquire(timeout=_WAIT_SECONDS))


def _after_fork() -> None:
    while _held:
        _held.pop().release()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
