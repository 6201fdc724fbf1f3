"""Gives an index's analyzers what the analysis layer cannot reach: their files, and a way to run scripts."""

from typing import Any
from weakref import WeakValueDictionary

import msgspec

from tamis.analysis import files
from tamis.analysis.parameters import Resources, TokenTest
from tamis.analysis.registry import Analysis
from tamis.settings import IndexSettings

_in_use = WeakValueDictionary[bytes, Analysis]()


def analysis_of(settings: IndexSettings | None) -> Analysis:
    """Without settings, what a request that names no index can use.

    Synonyms can take seconds to build, so equal settings share the result for as long as anyone holds it.
    """
    if settings is None:
        return Analysis(None, Resources({}, _compile_test))
    key = msgspec.json.encode([settings.analysis, settings.analysis_files])
    if (analysis := _in_use.get(key)) is None:
        resources = Resources(files.unpack(settings.analysis_files), _compile_test)
        analysis = _in_use[key] = Analysis(settings.analysis, resources)
    return analysis


def _compile_test(script: Any) -> TokenTest:
    from tamis.script.token_tests import compile_test  # the language takes a moment to import

    return compile_test(script)
