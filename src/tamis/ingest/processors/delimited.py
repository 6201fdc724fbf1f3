"""Processors that read a line of values, or of pairs, between separators."""

import re
from collections.abc import Callable, Iterator

from tamis.errors import IllegalArgumentError
from tamis.ingest.document import Document, Step
from tamis.ingest.options import Input, Options
from tamis.ingest.paths import ABSENT, Path, path_of
from tamis.ingest.processors.texts import read_expression
from tamis.ingest.templates import text_template
from tamis.ingest.values import wrong_type

_BRACKETS = re.compile(r"""\A[(\[<"']|[)\]>"']\Z""")


def csv(options: Options) -> Step:
    given, targets = Input(options), [Path(name) for name in options.texts("target_fields")]
    if not targets:
        raise options.fault("target_fields", "target fields list can't be empty")
    separator, quote = _character(options, "separator", ","), _character(options, "quote", '"')
    cells, empty_value = _cell_reader(separator, quote, options.flag("trim")), options.take("empty_value", None)

    def step(document: Document) -> None:
        if (line := given.read(document)) is not None:
            for target, cell in zip(targets, cells(line), strict=False):
                if cell or empty_value is not None:
                    target.set(document, cell or document.copy_of(empty_value))

    return step


def _character(options: Options, name: str, default: str) -> str:
    if len(text := options.text(name, default)) != 1:
        raise options.fault(name, f"{name} has to be single character like {default}")
    return text


def _cell_reader(separator: str, quote: str, trims: bool) -> Callable[[str], Iterator[str]]:
    """Python's `csv` cannot tell a quoted cell, whose blanks stay, from another."""
    blanks = " \t".replace(separator, "")
    mark, stop = re.escape(quote), re.escape(separator)
    quoted = f"[{blanks}]*+{mark}((?:[^{mark}]++|{mark}{mark})*+){mark}[{blanks}]*+"
    cell = re.compile(rf"(?:{quoted}|([^{stop}{mark}\r\n]*+))({stop}|\Z)")

    def cells(line: str) -> Iterator[str]:
        start, goes_on = 0, True
        while goes_on:
            if (match := cell.match(line, start)) is None:
                raise IllegalArgumentError(f"Unmatched quote, or an illegal character, in the field at [{start}]")
            within_quotes, bare, ending = match.groups()
            yield within_quotes.replace(quote * 2, quote) if bare is None else bare.strip(blanks if trims else "")
            start, goes_on = match.end(), bool(ending)

    return cells


def kv(options: Options) -> Step:
    field, ignore_missing = options.path_template("field"), options.flag("ignore_missing")
    target, prefix = text_template(options.text("target_field", "")), options.text("prefix", "")
    field_split, value_split = read_expression(options, "field_split"), read_expression(options, "value_split")
    included = set(options.texts("include_keys")) if "include_keys" in options else None
    excluded, strips_brackets = set(options.texts("exclude_keys", [])), options.flag("strip_brackets")
    key_padding, value_padding = (_class_members(options.text(name, "")) for name in ("trim_key", "trim_value"))

    def step(document: Document) -> None:
        path, parent = field(document), target(document)
        text = path.find(document)
        if text is ABSENT or text is None:
            if ignore_missing:
                return
            problem = "doesn't exist" if text is ABSENT else "is null, cannot extract key-value pairs."
            raise IllegalArgumentError(f"field [{path}] {problem}")
        if type(text) is not str:
            raise wrong_type(path, text, str)
        for pair in field_split.split(text, document.run):
            if (middle := value_split.search(pair, document.run)) is None:
                raise IllegalArgumentError(f"field [{path}] does not contain value_split [{value_split.source}]")
            key, value = pair[: middle.start()].strip(key_padding), pair[middle.end() :]
            if key not in excluded and (included is None or key in included):
                value = (_BRACKETS.sub("", value) if strips_brackets else value).strip(value_padding)
                _add(document, path_of(f"{parent}.{prefix}{key}" if parent else prefix + key), value)

    return step


def _class_members(given: str) -> str:
    """Elasticsearch puts the option between the brackets of a regular expression, so users write `\\s` or `\\[`."""
    try:
        return "".join(re.findall(f"[{given}]", "".join(map(chr, range(128))) + given, re.ASCII))
    except re.error:
        return given


def _add(document: Document, path: Path, value: str) -> None:
    if path.find(document) is ABSENT:
        path.set(document, value)
    else:
        path.append(document, [value])
