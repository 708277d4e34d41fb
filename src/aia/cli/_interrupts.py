"""Makes Ctrl-C end a command soon, and always with the same status.

A KeyboardInterrupt lets the command tidy up. But it waits for compiled code to return, a destructor may
swallow it, and an import may turn it into another error. So the process ends anyway a little later. That is
safe, since all that aia writes survives a kill.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

STATUS = 130
GRACE_SECONDS = 1.0


@contextmanager
def ending_on_interrupt() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield
        return
    interrupted = threading.Event()

    def interrupt(*_: object) -> None:
        if interrupted.is_set():
            os._exit(STATUS)
        interrupted.set()
        raise KeyboardInterrupt

    before = signal.getsignal(signal.SIGINT)
    if before is not signal.SIG_IGN:  # a shell has its background jobs ignore it
        signal.signal(signal.SIGINT, interrupt)
    try:
        with _deadline():
            yield
    finally:
        if interrupted.is_set():
            sys.exit(STATUS)
        signal.signal(signal.SIGINT, before)


@contextmanager
def _deadline() -> Iterator[None]:
    """A thread hears of the signal at once, even while the main one is in compiled code."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    before = signal.set_wakeup_fd(writer)
    threading.Thread(target=_end_after_interrupt, args=[reader], daemon=True).start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(before)
        os.close(writer)


def _end_after_interrupt(reader: int) -> None:
    while signals := os.read(reader, 64):
        if signal.SIGINT in signals:
            time.sleep(GRACE_SECONDS)
            os._exit(STATUS)
    os.close(reader)
