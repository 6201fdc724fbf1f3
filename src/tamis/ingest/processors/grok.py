"""The processor that takes fields out of a text by named patterns."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from tamis.errors import IllegalArgumentError
from tamis.ingest.document import Document, Step
from tamis.ingest.expressions import Expression
from tamis.ingest.grok.expansion import Capture, Expansion
from tamis.ingest.grok.library import ECS_MODES, standard_patterns
from tamis.ingest.options import Input, Options
from tamis.ingest.paths import Path
from tamis.ingest.processors.conversions import CONVERSIONS

_MATCH_INDEX = "_ingest._grok_match_index"
_TYPES: dict[str | None, Callable[[str], Any]] = {
    "int": CONVERSIONS["integer"],
    "long": CONVERSIONS["long"],
    "float": CONVERSIONS["float"],
    "double": CONVERSIONS["double"],
    "boolean": lambda text: text.lower() == "true",
}


def grok(options: Options) -> Step:
    given, patterns, traces = Input(options), options.texts("patterns"), options.flag("trace_match")
    if not patterns:
        raise options.fault("patterns", "List of patterns must not be empty")
    definitions = options.typed("pattern_definitions", dict, {})
    if not all(isinstance(definition, str) for definition in definitions.values()):
        raise options.fault("pattern_definitions", "each definition must be a string")
    expansion = Expansion(standard_patterns(options.choice("ecs_compatibility", ECS_MODES, "disabled")) | definitions)
    try:
        # The leftmost match of any of them wins. To trace it, each starts with an empty group.
        alternatives = [
            (expansion.group(f"{_MATCH_INDEX}:{number}") + ")" if traces else "") + f"(?:{expansion.expand(pattern)})"
            for number, pattern in enumerate(patterns)
        ]
        expression = Expression("(?m)" + "|".join(alternatives))
    except IllegalArgumentError as error:
        problem = f"Invalid regex pattern found in: [{', '.join(patterns)}]. {error.reason}"
        raise options.fault("patterns", problem) from None
    read, search, store = given.read, expression.search, _storing(expansion.captures)

    def step(document: Document) -> None:
        if (text := read(document)) is not None:
            if (match := search(text, document.run)) is None:
                raise IllegalArgumentError(f"Provided Grok expressions do not match field value: [{text[:10_000]}]")
            store(document, match.groups())

    return step


def _storing(captures: Sequence[Capture]) -> Callable[[Document, Sequence[str | None]], None]:
    """A field that is captured more than once gets a list."""
    uses = Counter(capture.field for capture in captures)
    plain: list[tuple[int, str]] = []  # strings for the top of the document, as most are
    single: list[tuple[int, Path, Callable[[str], Any]]] = []
    repeated: dict[str, list[tuple[int, Callable[[str], Any]]]] = {}
    for at, capture in enumerate(captures):
        path = Path(capture.field)
        if uses[capture.field] > 1:
            repeated.setdefault(capture.field, []).append((at, _conversion(capture)))
        elif path.key is not None and capture.type is None:
            plain.append((at, path.key))
        else:
            single.append((at, path, _conversion(capture)))
    lists = [(Path(field), places) for field, places in repeated.items()]

    def store(document: Document, groups: Sequence[str | None]) -> None:
        ctx = document.ctx
        for at, key in plain:
            if (text := groups[at]) is not None:
                ctx[key] = text
        for at, path, convert in single:
            if (text := groups[at]) is not None:
                path.set(document, convert(text))
        for path, places in lists:
            if values := [convert(text) for at, convert in places if (text := groups[at]) is not None]:
                path.set(document, values if len(values) > 1 else values[0])

    return store


def _conversion(capture: Capture) -> Callable[[str], Any]:
    return (lambda _: capture.type) if capture.field == _MATCH_INDEX else _TYPES.get(capture.type, str)
