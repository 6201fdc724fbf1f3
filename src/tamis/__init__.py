"""Tamis: a search and analytics engine. `tamis.open()` runs one inside your program."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tamis.errors import TamisError

if TYPE_CHECKING:
    from tamis.embedded import Database, Hit, Hits, Index, RejectedDocumentsError, open

__all__ = ["Database", "Hit", "Hits", "Index", "RejectedDocumentsError", "TamisError", "open"]


def __getattr__(name: str) -> Any:
    """Loads the engine at first use, so that the packages that only talk to a server start quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'tamis' has no attribute '{name}'")
    return getattr(import_module("tamis.embedded"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
