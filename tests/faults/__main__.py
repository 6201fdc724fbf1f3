"""Long runs: `python -m tests.faults --faults 200 --seed 1`."""

import random
import shutil
import sys
import tempfile
from pathlib import Path

import cyclopts

from tests.faults.faults import FAULTS
from tests.faults.run import run


def main(*, faults: int = 200, seed: int = 1, only: str | None = None, planted: bool = False):
    """Run faults against three nodes. The exit status is 1 on any problem, and the logs and data are then kept.

    Parameters
    ----------
    faults
        How many. Every kind has a turn, in random order, before any has another.
    seed
        Decides the order, the victims and the requests.
    only
        The kinds to use, between commas.
    planted
        Run nodes that acknowledge a write before the replica has it, to see the checker catch them.
    """
    kinds, chance, order = only.split(",") if only else list(FAULTS), random.Random(seed), []
    if unknown := set(kinds) - set(FAULTS):
        sys.exit(f"no fault is named {', '.join(unknown)}; there are {', '.join(FAULTS)}")
    while len(order) < faults:
        order += chance.sample(kinds, len(kinds))
    folder = Path(tempfile.mkdtemp(prefix="tamis-faults-"))
    print(f"Logs and data are in {folder}", flush=True)
    report = run(folder, order[:faults], seed, "tests.faults.planted" if planted else "tamis")
    print(report)
    if report.problems:
        sys.exit(1)
    shutil.rmtree(folder)


cyclopts.run(main)
