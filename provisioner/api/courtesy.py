"""Lets a long computation in a thread leave Python's interpreter to the event loop, while the loop has work."""

import threading
import time

FREE_SECONDS = 0.1  # Of CPU. Nearly all parsing is over before that.
_SLICE = 0.005
_REST = 5  # Times as long as the thread has just worked.
_BUSY_SHARE = 0.05
_NEW_JOB_AFTER = 1.0


class _Clocks(threading.local):
    wall = own = others = job_began = float("-inf")


_last = _Clocks()


def give_way() -> None:
    """Call it every few milliseconds. It sleeps only in a long job, and only if other threads have used the CPU."""
    wall, own = time.monotonic(), time.thread_time()
    if own - _last.own < _SLICE or threading.current_thread() is threading.main_thread():
        return
    others = time.process_time() - own
    if wall - _last.wall > _NEW_JOB_AFTER:
        _last.job_began = own
    elif own - _last.job_began > FREE_SECONDS and others - _last.others > _BUSY_SHARE * (wall - _last.wall):
        time.sleep(min(_REST * (own - _last.own), _NEW_JOB_AFTER / 2))
    _last.wall, _last.own, _last.others = wall, own, others
