"""What all the cells of one column have in common."""

from dataclasses import dataclass
from itertools import filterfalse
from typing import NamedTuple

from tamis.connectors.files.spellings import NO_VALUE, SPELLINGS, Spelling, resembles_quantity_or_date

HOPELESS_MISFITS = 50  # a spelling with more than this, and fewer fits, is no longer tried


class Cell(NamedTuple):
    line: int
    text: str


@dataclass
class _Trial:
    spelling: Spelling
    fits: int = 0
    misfits: int = 0
    first_misfit: Cell | None = None


class Column:
    """Tries every spelling on the cells that it is shown. Its counts are of the distinct values in each block."""

    def __init__(self) -> None:
        self._trials = [_Trial(spelling) for spelling in SPELLINGS]
        self._first: Cell | None = None
        self.is_empty = True
        self.contested: Cell | None = None  # a cell whose meaning depends on the convention

    def see(self, cells: list[str], lines: list[int]) -> None:
        def first_of(values: set[str]) -> Cell | None:
            return next((Cell(line, cell) for line, cell in zip(lines, cells, strict=True) if cell in values), None)

        self.is_empty = self.is_empty and not any(cells)
        values = set(cells) - NO_VALUE
        self._first = self._first or first_of(values)
        for trial in self._trials:
            misfits = set(filterfalse(trial.spelling.fits, values))
            trial.fits += len(values) - len(misfits)
            trial.misfits += len(misfits)
            if misfits and not trial.first_misfit:
                trial.first_misfit = first_of(misfits)
        self._trials = [trial for trial in self._trials if trial.misfits <= max(trial.fits, HOPELESS_MISFITS)]
        if len(rivals := self.candidates()) > 1 and not self.contested:
            self.contested = first_of({value for value in values if disagree(rivals, value)})

    @property
    def is_uniform(self) -> bool:
        """Whether one spelling fits every cell."""
        return any(not trial.misfits for trial in self._leaders())

    def candidates(self) -> list[Spelling]:
        """The spelling that fits the most cells; or, if that presumes a convention, the best under each."""
        best: dict[str | None, Spelling] = {}
        for trial in self._leaders():
            best.setdefault(trial.spelling.convention, trial.spelling)
        return [best[None]] if None in best else list(best.values())

    def obstacle(self) -> Cell | None:
        """The cell that keeps the column from being numbers or dates, if the user is likely to expect them."""
        leaders = self._leaders()
        cell = leaders[0].first_misfit if leaders else self._first
        if cell is None or (cell.text.isascii() and cell.text.lstrip("+").isdigit()):  # a code, such as a postcode
            return None
        return cell if leaders or resembles_quantity_or_date(cell.text) else None

    def _leaders(self) -> list[_Trial]:
        """The trials that fit the most cells, if that is half of them or more."""
        most = max((trial.fits for trial in self._trials), default=0)
        return [trial for trial in self._trials if trial.fits == most >= max(trial.misfits, 1)]


def disagree(spellings: list[Spelling], text: str) -> bool:
    return len({spelling.convert(text) for spelling in spellings if spelling.fits(text)}) > 1
