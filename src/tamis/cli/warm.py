"""`tamis warm`."""

import signal
import sys
from collections.abc import Callable

from tamis.cli.terminal import warn


def warm() -> None:
    """Compile every kernel ahead of the first start."""
    load_engine(warn)


def load_engine(announce: Callable[[str], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: sys.exit(128 + received))  # unwinds, ending the compilers too
    from tamis.analysis.registry import derive_tables
    from tamis.native.warm import warm as load_kernels

    load_kernels(announce)
    derive_tables()
