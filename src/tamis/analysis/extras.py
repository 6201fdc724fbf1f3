"""Imports the libraries that only some installations have."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from tamis.errors import IllegalArgumentError

_MODULES = {
    "japanese": ("sudachipy", "sudachidict_core"),
    "korean": ("kiwipiepy",),
    "kstem": ("krovetzstemmer",),
    "thai": ("pythainlp",),
}


def is_missing(extra: str) -> bool:
    """A component can be built without its extra, and then refuses texts: every node must be able to open any index."""
    return not all(map(find_spec, _MODULES[extra]))


def library(extra: str) -> Any:
    if is_missing(extra):
        raise IllegalArgumentError(f"this analysis needs an extra on every node: pip install 'tamis[{extra}]'")
    return import_module(_MODULES[extra][0])
