"""Gives an index's analyzers what the analysis layer cannot reach: their files, and a way to run scripts."""

from typing import Any

from tamis.analysis import files
from tamis.analysis.parameters import Resources, TokenTest
from tamis.analysis.registry import Analysis
from tamis.settings import IndexSettings


def analysis_of(settings: IndexSettings | None) -> Analysis:
    """Without settings, what a request that names no index can use."""
    if settings is None:
        return Analysis(None, Resources({}, _compile_test))
    return Analysis(settings.analysis, Resources(files.unpack(settings.analysis_files), _compile_test))


def _compile_test(script: Any) -> TokenTest:
    from tamis.script.token_tests import compile_test  # the language takes a moment to import

    return compile_test(script)
