"""The places where a script can run. Each gives it some variables, and expects a kind of result."""

from msgspec import Struct

from tamis.errors import IllegalArgumentError


class ScriptContext(Struct, frozen=True):
    name: str
    variables: tuple[tuple[str, str], ...]  # the type and name of each, beside `params`
    returns: str = "def"
    functions: tuple[str, ...] = ()  # the groups of functions that it adds to the language
    has_source: bool = False  # as `params._source`
    stops_at_timeout: bool = True  # it helps to find matches, so the documents that are left can go without


PARAMS = ("Map", "params")
_DOC = ("Map", "doc")
_SCORE = ("double", "_score")
_CTX = ("Map", "ctx")

TEST = ScriptContext("painless_test", ())
SCORE = ScriptContext("score", (_DOC, _SCORE, ("def", "explanation")), "double", ("doc", "score"), has_source=True)
FILTER = ScriptContext("filter", (_DOC,), "boolean", ("doc",))
FIELD = ScriptContext("field", (_DOC,), "def", ("doc",), has_source=True, stops_at_timeout=False)
NUMBER_SORT = ScriptContext("number_sort", (_DOC, _SCORE), "double", ("doc",), has_source=True)
STRING_SORT = ScriptContext("string_sort", (_DOC, _SCORE), "def", ("doc",), has_source=True)
TERMS_SET = ScriptContext("terms_set", (_DOC,), "double", ("doc",), has_source=True)
UPDATE = ScriptContext("update", (_CTX,), "void")
INGEST = ScriptContext("ingest", (_CTX,), "void")
INGEST_CONDITION = ScriptContext("processor_conditional", (_CTX,), "boolean")
ANALYSIS = ScriptContext("analysis", (("def", "token"),), "boolean")
INTERVAL = ScriptContext("interval", (("def", "interval"),), "boolean")
AGGREGATION = ScriptContext("aggs", (_DOC, _SCORE, ("def", "_value")), "def", ("doc",), has_source=True)
BUCKET_SCRIPT = ScriptContext("bucket_aggregation", (), "Number")
BUCKET_SELECTOR = ScriptContext("aggregation_selector", (), "boolean")
MOVING_FUNCTION = ScriptContext("moving-function", (("double[]", "values"),), "double")
HEURISTIC = ScriptContext("script_heuristic", (), "double")
RUNTIME_FIELD = ScriptContext("runtime_field", (_DOC,), "void", ("doc", "emit"), has_source=True)

CONTEXTS = {
    context.name: context
    for context in (
        *(TEST, SCORE, FILTER, FIELD, NUMBER_SORT, STRING_SORT, TERMS_SET, UPDATE, INTERVAL, RUNTIME_FIELD),
        *(INGEST, INGEST_CONDITION),
    )
}


def context_named(name: str) -> ScriptContext:
    if name not in CONTEXTS:
        raise IllegalArgumentError(f"Unknown context [{name}]; the contexts are [{', '.join(CONTEXTS)}]")
    return CONTEXTS[name]
