"""What a connection has been used for, which decides the process that serves it."""

from msgspec import Struct

from tamis.server.parsing import HttpRequest

FIRST_PATIENCE = 2
MOST_PATIENCE = 32
FORWARDING_COST = 4  # in searches: a connection stays in a worker while at most one request in five is forwarded
MOST_CREDIT = 16 * FORWARDING_COST


class Habits(Struct):
    patience: int = FIRST_PATIENCE  # how many samples in a row must be searches before it leaves the owner
    streak: int = 0  # how many have been
    sample: HttpRequest | None = None
    used_at: float = 0.0  # on the clock of time.monotonic
    credit: int = 0  # in a worker: searches earn it, and forwarded requests spend it

    def note_answered(self) -> None:
        """By the worker that has it."""
        if self.credit < MOST_CREDIT:
            self.credit += 1
        else:
            self.patience = FIRST_PATIENCE

    def note_forwarded(self) -> bool:
        """Returns whether it should go back to the owner."""
        self.credit -= FORWARDING_COST
        return self.credit < 0

    def note_return(self) -> None:
        """It has needed the owner after all, so it is slower to leave again."""
        self.patience, self.streak = min(self.patience * 2, MOST_PATIENCE), 0
