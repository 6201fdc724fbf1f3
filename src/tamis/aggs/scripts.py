"""Runs the scripts that work on buckets, on the coordinator."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np

from tamis.context import RequestContext
from tamis.script import Script
from tamis.script.contexts import ScriptContext


def runner(script: Script, purpose: ScriptContext, context: RequestContext) -> Callable[..., Any]:
    """Gives a function of further `params`, and of the purpose's arrays of doubles by name."""
    from tamis.script.budget import CURRENT, Run  # the language takes a moment to import
    from tamis.script.program import compile_script
    from tamis.script.values import JavaArray

    program, own = compile_script(script.painless(context.stored_scripts), purpose), deepcopy(script.params)

    def run(params: dict[str, Any], **arrays: list[float]) -> Any:
        context.raise_if_cancelled()
        outer = CURRENT.set(budget := Run(context))
        variables = {name: JavaArray("double", values) for name, values in arrays.items()}
        CURRENT.reset(outer)
        with np.errstate(all="ignore"):
            return program.execute(budget, own | params, variables, lambda result: result)

    return run
