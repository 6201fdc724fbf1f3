"""Amounts that are limited for a whole node, though each of its processes holds a part."""


class Gauge:
    """Each process changes only a cell of its own, so processes need no lock."""

    __slots__ = ("_own", "cells")

    def __init__(self) -> None:
        self.cells = memoryview(bytearray(8)).cast("q")
        self._own = 0

    @property
    def total(self) -> int:
        return sum(self.cells)

    def add(self, amount: int) -> None:
        self.cells[self._own] += amount

    def set(self, amount: int) -> None:
        self.cells[self._own] = amount

    def share(self, cells: memoryview, own: int) -> None:
        """Moves this process's part into memory that the others see."""
        cells[own] = self.cells[self._own]
        self.cells, self._own = cells, own
