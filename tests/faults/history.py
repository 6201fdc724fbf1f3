"""What clients asked and were told, and a checker that it could have come from one copy that never fails.

Each document is checked on its own for linearizability: there must be an order of its operations that agrees with real
time, and in which `Document.after` gives every reply. Each write carries a value of its own, and each reply a version,
so a write that is lost or applied twice, a second winner of a compare-and-set and a stale read all leave no such order.

The search is Wing and Gong's, with Lowe's memory of the positions already tried. It is exponential only in the
operations that overlap, and a write whose outcome is unknown overlaps all that follow: clients keep those few.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    PUT = "put"
    SWAP = "swap"  # only if the document holds `expected`; None stands for no document, as in a create
    DELETE = "delete"
    READ = "read"


class Outcome(StrEnum):
    DONE = "done"
    REFUSED = "refused"  # a swap met another value, or a delete met no document
    UNKNOWN = "unknown"  # it may take effect at any time after its start, or never


@dataclass(frozen=True)
class Operation:
    key: str
    kind: Kind
    start: float
    end: float
    outcome: Outcome = Outcome.DONE
    value: int | None = None  # written or read
    version: int | None = None  # where the reply gives one
    expected: int | None = None
    least_version: int = 0  # of a search that follows a write with `refresh`
    note: str = ""

    @property
    def deadline(self):
        """When it has taken effect at the latest."""
        return math.inf if self.outcome is Outcome.UNKNOWN else self.end

    def __str__(self):
        condition = f" if {self.expected}" if self.kind is Kind.SWAP else ""
        times = f"{self.start:9.3f} {self.end:9.3f}"
        return f"{times}  {self.kind} {self.value}{condition}: {self.outcome}, version {self.version}  {self.note}"


class Document(NamedTuple):
    """The model. As in Elasticsearch, a delete raises the version even if it finds nothing."""

    value: int | None = None
    version: int = 0

    def after(self, operation):
        """None if the operation cannot have had its outcome on this document."""
        applies = operation.kind is not Kind.SWAP or self.value == operation.expected
        if operation.kind is Kind.READ:
            possible, following = self.value == operation.value and self.version >= operation.least_version, self
        elif operation.kind is Kind.DELETE:
            told = Outcome.REFUSED if self.value is None else Outcome.DONE
            possible, following = operation.outcome in (told, Outcome.UNKNOWN), Document(None, self.version + 1)
        elif operation.outcome is Outcome.REFUSED:
            possible, following = not applies, self
        else:
            possible, following = applies, Document(operation.value, self.version + 1)
        return following if possible and operation.version in (None, following.version) else None


class Violation(NamedTuple):
    unexplained: Operation  # the first to end, of those that the longest valid order leaves out
    operations: list[Operation]  # all on its document

    def __str__(self):
        lines = [f"{'>' if each is self.unexplained else ' '} {each}" for each in self.operations]
        return "\n".join([f"No order of the operations on {self.unexplained.key} explains the marked one:", *lines])


def violations(history):
    by_key = defaultdict(list)
    for operation in sorted(history, key=lambda operation: operation.start):
        by_key[operation.key].append(operation)
    verdicts = ((_first_unexplained(operations), operations) for operations in by_key.values())
    return [Violation(unexplained, operations) for unexplained, operations in verdicts if unexplained]


def _first_unexplained(operations):
    beginning = (Document(), tuple(range(len(operations))))  # the document, and the operations still to be placed
    tried, to_try = {beginning}, [beginning]
    furthest = None
    while to_try:
        document, left = to_try.pop()
        most_urgent = min((operations[number] for number in left), key=lambda each: each.deadline, default=None)
        if most_urgent is None or most_urgent.outcome is Outcome.UNKNOWN:
            return None
        if furthest is None or most_urgent.end > furthest.end:
            furthest = most_urgent
        for number in left:
            if operations[number].start > most_urgent.end:
                break
            if following := document.after(operations[number]):
                position = (following, tuple(other for other in left if other != number))
                if position not in tried:
                    tried.add(position)
                    to_try.append(position)
    return furthest
