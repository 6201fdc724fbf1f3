"""The pipelines that work inside any aggregation of many buckets: `bucket_script`, `bucket_selector`, `bucket_sort`."""

from typing import Annotated, Any

from msgspec import Meta, field

from tamis.aggs.base import MultiBucket, ParentPipeline, Path, Result
from tamis.aggs.options import Parameters, read_parameters
from tamis.aggs.paths import parse_path
from tamis.aggs.pipelines.reading import SKIP, Gaps
from tamis.aggs.scripts import runner
from tamis.aggs.values.shape import shape_for
from tamis.context import RequestContext
from tamis.errors import ValidationError
from tamis.hits.sort_clauses import parse_sort
from tamis.script import contexts, parse_script


class SelectorOptions(Parameters, kw_only=True):
    buckets_path: str | list[str] | dict[str, str]
    script: Any
    gap_policy: str = SKIP


class ScriptOptions(SelectorOptions, kw_only=True):
    format: str | None = None


class SortOptions(Parameters, kw_only=True):
    sort: Any = field(default_factory=list)
    offset: Annotated[int, Meta(ge=0)] = field(default=0, name="from")
    size: Annotated[int, Meta(gt=0)] | None = None
    gap_policy: str = SKIP


class ScriptedPipeline(ParentPipeline):
    """The script finds each path's value in `params`: by its name, or else as `_value`, or `_value0` and so on."""

    def take_options(self, options: SelectorOptions) -> None:
        given = options.buckets_path
        if not isinstance(given, dict):
            given = (
                {"_value": given} if isinstance(given, str) else {f"_value{n}": path for n, path in enumerate(given)}
            )
        self.variables = {name: parse_path(path) for name, path in given.items()}
        self.paths = list(self.variables.values())
        self.gaps, self.script = Gaps(options.gap_policy), parse_script(options.script)


class BucketScript(ScriptedPipeline):
    typed_name = "simple_value"

    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, ScriptOptions)
        self.take_options(options)
        self._shape = shape_for(options.format)

    def apply(self, buckets: list[Result], parent: MultiBucket, context: RequestContext) -> list[Result]:
        run = runner(self.script, contexts.BUCKET_SCRIPT, context)
        for bucket in buckets:
            params = {name: self.gaps.read_known(bucket, parent.subs, path) for name, path in self.variables.items()}
            if None not in params.values() and (value := run(params)) is not None:
                bucket[self.name] = self._shape.metric(float(value))
        return buckets


class BucketSelector(ScriptedPipeline):
    def configure(self, body: dict[str, Any]) -> None:
        self.take_options(read_parameters(self.type, body, SelectorOptions))

    def apply(self, buckets: list[Result], parent: MultiBucket, context: RequestContext) -> list[Result]:
        run, variables = runner(self.script, contexts.BUCKET_SELECTOR, context), self.variables.items()
        return [
            bucket
            for bucket in buckets
            if run({name: self.gaps.read(bucket, parent.subs, path) for name, path in variables})
        ]


class BucketSort(ParentPipeline):
    """A gap comes last, and a bucket that has only gaps is dropped."""

    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, SortOptions)
        clauses = parse_sort(options.sort)
        if not (clauses or options.offset or options.size):
            raise ValidationError(
                f"[{self.name}] is configured to perform nothing. Please set either of [sort, size, from] to use "
                "bucket_sort"
            )
        self.paths = [parse_path(clause.field) for clause in clauses]
        self._descends = [clause.descending for clause in clauses]
        self._page = slice(options.offset, options.size and options.offset + options.size)
        self._gaps = Gaps(options.gap_policy)

    def apply(self, buckets: list[Result], parent: MultiBucket, context: RequestContext) -> list[Result]:
        columns = [[self._value(bucket, parent, path) for bucket in buckets] for path in self.paths]
        places = [at for at in range(len(buckets)) if not columns or any(each[at] is not None for each in columns)]
        for column, descends in reversed(list(zip(columns, self._descends, strict=True))):
            known = sorted((at for at in places if column[at] is not None), key=column.__getitem__, reverse=descends)
            places = known + [at for at in places if column[at] is None]
        return [buckets[at] for at in places[self._page]]

    def _value(self, bucket: Result, parent: MultiBucket, path: Path) -> Any:
        if path != ("_key",):
            return self._gaps.read_known(bucket, parent.subs, path)
        key = bucket["key"]
        return [(part is not None, part) for part in key.values()] if isinstance(key, dict) else key
