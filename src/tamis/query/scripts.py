"""Runs a script on the documents of a view."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tamis.context import RequestContext
from tamis.mapping.fields.numbers import LongField, NumericField
from tamis.native import I64
from tamis.query.script_documents import ViewDocuments
from tamis.script import Script
from tamis.script.bounds import FieldInterval, Interval, greatest_result
from tamis.script.budget import CURRENT
from tamis.script.contexts import SCORE, ScriptContext
from tamis.script.documents import FieldValues, Rows
from tamis.script.errors import ScriptError
from tamis.script.program import Batch, Finish, compile_script
from tamis.script.values import to_json
from tamis.view.view import View

BATCH_DOCS = 1 << 15  # whose columns stay in the processor's cache
SHORT_SOURCE = 400


def is_short_formula(script: Script) -> bool:
    """Of a score script that is given in the request."""
    if script.source is None or len(script.source) > SHORT_SOURCE:
        return False
    try:
        return compile_script(script.source, SCORE).formula is not None
    except ScriptError:  # running it reports that
        return False


class ViewScript:
    """`docs` are the view's, in any order; `scores` are their `_score`. Failures are `script_exception`s."""

    def __init__(self, script: Script, purpose: ScriptContext, view: View, context: RequestContext) -> None:
        self._program = compile_script(script.painless(context.stored_scripts), purpose)
        self._params = deepcopy(script.params)
        self._view = view
        self._context = context
        self.uses_score = self._program.uses("_score")

    def column(self, docs: I64, scores: NDArray[Any] | None = None) -> NDArray[Any]:
        """Each doc's result: float64 where the context returns a double, and bool where it returns a boolean."""
        results: NDArray[Any] = np.zeros(len(docs), bool if self._program.context.returns == "boolean" else float)
        for part, rows, result in self.groups(docs, scores, lambda result: result):
            results[part][rows] = result
        return results

    def ceiling(self, greatest_score: Any) -> Any:
        """The most that it returns for any doc whose `_score` is no greater: one number, or a column of them."""
        formula = self._program.formula
        return (
            np.inf if formula is None else greatest_result(formula, self._params.get, self._interval_of, greatest_score)
        )

    def _interval_of(self, name: str) -> FieldInterval | None:
        mapping = self._view.mapping
        field = mapping.field(name)
        if not isinstance(field, NumericField) or not field.shows_column or field.name in mapping.runtime:
            return None
        ends, is_complete = self._view.extent(field.name)
        low, high = field.as_doubles(ends).tolist() or (0.0, 0.0)
        return FieldInterval(Interval(low, high, isinstance(field, LongField)), is_complete)

    def values(self, docs: I64, scores: NDArray[Any] | None = None) -> list[Any]:
        """Each doc's result as a JSON value."""
        return list(map(self.results(docs, scores).get, range(len(docs))))

    def results(self, docs: I64, scores: NDArray[Any] | None = None, ignore_failures: bool = False) -> dict[int, Any]:
        """JSON values, by their doc's place in `docs`."""
        results: dict[int, Any] = {}
        places = np.arange(len(docs))
        for part, rows, result in self.groups(docs, scores, self._kept, ignore_failures):
            results |= dict.fromkeys(np.atleast_1d(places[part][rows]).tolist(), result)
        return results

    def groups(
        self,
        docs: I64,
        scores: NDArray[Any] | None,
        finish: Finish,
        ignore_failures: bool = False,
        given: FieldValues | None = None,
    ) -> Iterator[tuple[slice, Rows, Any]]:
        """`docs[part][rows]` share a result, or have a column of them. `given` has each doc's `_value`."""
        batch_size = min(BATCH_DOCS, self._program.max_batch)
        for start in range(0, len(docs), batch_size):
            part = slice(start, start + batch_size)
            documents = ViewDocuments(self._view, docs[part])
            part_scores = scores[part].astype(np.float64) if self.uses_score and scores is not None else None
            part_given = given and given._replace(values=given.values[part])
            batch = Batch(
                self._program, self._params, documents, part_scores, self._context, finish, ignore_failures, part_given
            )
            for rows, result in batch.results():
                yield part, rows, result

    def _kept(self, result: Any) -> Any:
        run = CURRENT.get()
        left_before, value = run.bytes_left, to_json(result)
        self._context.reserve((left_before - run.bytes_left) * run.width, "the results of a script")
        return value
