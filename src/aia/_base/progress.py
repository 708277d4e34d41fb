"""The progress bar. tqdm is slow to import, so this module is imported only where a bar is wanted."""

import threading

from tqdm import tqdm


class ProgressBar(tqdm):
    """A bar that only threads share."""


# tqdm's own lock is one of multiprocessing, for which Python would start a helper process.
ProgressBar.set_lock(threading.RLock())
