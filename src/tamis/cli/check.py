"""`tamis check`."""

import json
import sys
from pathlib import Path

from tamis.cli.terminal import counted, printable
from tamis.cli.warm import warm
from tamis.errors import IllegalArgumentError, TamisError
from tamis.node.folder import FolderError
from tamis.repair.plan import Repair, planned
from tamis.repair.survey import Survey, held_folder

IDS_SHOWN = 20
LOST_IDS_NAME = "lost-documents.json"


def check(data: Path, /, *, repair: bool = False, yes: bool = False) -> None:
    """Verify the data folder of a stopped node. The exit status is 0 only if it is sound, or has been repaired.

    Args:
        data: The data folder.
        repair: Say what a repair would lose, ask, and carry it out. Damaged files are moved to DATA/set-aside.
        yes: Repair without asking.
    """
    if yes and not repair:
        raise IllegalArgumentError("--yes goes with --repair")
    with held_folder(data) as folder:
        warm()
        survey = Survey(folder)
        for problem in survey.problems:
            print(printable(problem))
        if not survey.problems:
            print(printable(f"{data} is sound, with {counted(survey.shard_count, 'shard')}"))
        elif not repair:
            raise TamisError(f"{data} has {counted(len(survey.problems), 'damaged file')}; see --repair")
        else:
            try:
                _repair(survey, must_ask=not yes)
            except OSError as problem:
                raise FolderError(f"cannot repair [{problem.filename or data}]: {problem.strerror}") from None


def _repair(survey: Survey, must_ask: bool) -> None:
    shelf = survey.folder.new_shelf()
    with planned(survey, shelf) as repairs:
        print("\nA repair would do this:")
        for repair in repairs:
            _describe(repair)
        if must_ask and not _is_agreed():
            raise TamisError("nothing was changed. To repair without being asked, add --yes")
        shelf.mkdir(parents=True)
        if lost := {repair.subject: repair.lost_ids for repair in repairs if repair.lost_ids}:
            (shelf / LOST_IDS_NAME).write_text(json.dumps(lost, indent=1))
        for repair in repairs:
            repair.carry_out()
    print(printable(f"Repaired. What was replaced is in {shelf}" + (f", with {LOST_IDS_NAME}" if lost else "")))


def _describe(repair: Repair) -> None:
    losses = list(repair.losses)
    if ids := repair.lost_ids:
        rest = f" and {len(ids) - IDS_SHOWN:,} more" if len(ids) > IDS_SHOWN else ""
        losses.append(f"{counted(len(ids), 'document')} will be lost: {', '.join(ids[:IDS_SHOWN])}{rest}")
    print(printable(f"- {repair.subject}: {repair.action}." + ("" if losses else " Nothing is lost.")))
    for loss in losses:
        print(printable(f"    Loss: {loss}"))


def _is_agreed() -> bool:
    print("Go ahead? [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
