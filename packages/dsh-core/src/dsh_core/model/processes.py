"""For the worker processes that we spawn."""

import gc
import os
import signal
import sys
import threading


def begin_as_worker(*gc_thresholds: int) -> None:
    """It ends when its parent does, even one that is killed, and stays out of its output."""
    from multiprocessing import parent_process

    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    gc.set_threshold(*gc_thresholds)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback.
    sys.stdout = sys.stderr  # Plugins may print.
    threading.Thread(target=end_with_parent, daemon=True).start()
