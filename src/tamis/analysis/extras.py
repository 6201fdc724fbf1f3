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
    return not all(map(find_spec, _MODULES[extra]))


def check(extra: str) -> None:
    if is_missing(extra):
        raise IllegalArgumentError(f"this analysis needs an extra on every node: pip install 'tamis[{extra}]'")


def library(extra: str) -> Any:
    check(extra)
    return import_module(_MODULES[extra][0])
