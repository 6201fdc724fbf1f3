"""A worker's process. Its engine is imported only once it is sure to end with the owner."""

import gc
import os
import sys
import threading


def _end_with_the_owner() -> None:
    """However the owner ends, that closes this process's input."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _main() -> None:
    orders = sys.stdin.buffer.readline()
    threading.Thread(target=_end_with_the_owner, daemon=True).start()
    gc.disable()  # importing makes many objects and no garbage
    from tamis.server.workers.process import run

    gc.enable()
    run(orders)
    os._exit(0)  # it holds nothing that is worth the interpreter's time


if __name__ == "__main__":
    _main()
