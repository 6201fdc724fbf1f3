"""Dynamic templates: rules that choose the mapping of a new field by its name and its first value."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from tamis.errors import BadRequestError, IllegalArgumentError
from tamis.mapping.fields import Environment, build_field
from tamis.mapping.parameters import Definition, json_object, one_of, show, texts
from tamis.mapping.runtime import read_runtime_fields
from tamis.wildcards import matches

# What a template calls each kind of JSON value, and the field type that it gets by default.
DEFAULT_TYPES = {
    "object": "object",
    "string": "text",
    "long": "long",
    "double": "float",
    "boolean": "boolean",
    "date": "date",
    "binary": "binary",
}
RUNTIME_DEFAULTS = {"string": "keyword", "long": "long", "double": "double", "boolean": "boolean", "date": "date"}
NAME_RULES = ("match", "unmatch", "path_match", "path_unmatch")
KIND_RULES = ("match_mapping_type", "unmatch_mapping_type")


def read_templates(value: Any) -> list[Definition]:
    if not isinstance(value, list):
        raise ValueError("Dynamic template syntax error. An array of named objects is expected.")
    for named in value:
        Template(named)
    return value


class Template:
    def __init__(self, named: Any) -> None:
        """Raises ValueError unless `named` is a well-formed `{name: rules}`."""
        if len(json_object(named)) != 1:
            raise ValueError("A dynamic template must be defined with a name")
        [(self.name, rules)] = named.items()
        if unknown := json_object(rules).keys() - {"mapping", "runtime", "match_pattern", *NAME_RULES, *KIND_RULES}:
            raise ValueError(f"Illegal dynamic template parameter: [{min(unknown)}]")
        if ("mapping" in rules) == ("runtime" in rules):
            raise ValueError(f"template [{self.name}] must have either [mapping] or [runtime] set")
        self.is_runtime = "runtime" in rules
        self._types = RUNTIME_DEFAULTS if self.is_runtime else DEFAULT_TYPES
        definition = json_object(rules["runtime" if self.is_runtime else "mapping"])
        self._mapping = show(definition)  # as JSON text, to fill in its placeholders
        is_regex = one_of("simple", "regex")(rules.get("match_pattern", "simple")) == "regex"
        self._match, self._unmatch, self._path_match, self._path_unmatch = (
            [_matcher(pattern, is_regex) for pattern in texts(rules.get(rule, []))] for rule in NAME_RULES
        )
        wanted, unwanted = (set(map(one_of("*", *DEFAULT_TYPES), texts(rules.get(rule, [])))) for rule in KIND_RULES)
        if "*" in wanted or (not wanted and (self._match or self._path_match or unwanted)):
            wanted = set(DEFAULT_TYPES)
        self._kinds = (wanted - unwanted) & self._types.keys()

    def applies(self, path: str, kind: str) -> bool:
        key = path.rpartition(".")[2]
        return (
            kind in self._kinds
            and _passes(key, self._match, self._unmatch)
            and _passes(path, self._path_match, self._path_unmatch)
        )

    def definition(self, path: str, kind: str) -> Definition:
        escaped_key = msgspec.json.encode(path.rpartition(".")[2]).decode()[1:-1]
        filled_in = self._mapping.replace("{dynamic_type}", self._types[kind]).replace("{name}", escaped_key)
        return {"type": self._types[kind], **msgspec.json.decode(filled_in)}

    def check(self, environment: Environment) -> None:
        """Raises if the template could map no field at all. One that uses `{name}` cannot be judged ahead."""
        if "{name}" in self._mapping:
            return
        name, problems = f"__dynamic__{self.name}", []
        for kind in sorted(self._kinds):
            definition = self.definition(name, kind)
            if definition["type"] in ("object", "nested"):
                return
            try:
                if self.is_runtime:
                    read_runtime_fields({name: definition}, environment)
                else:
                    build_field(name, definition, environment)
                return
            except BadRequestError as problem:
                problems.append(problem)
        if problems:
            reason = f"dynamic template [{self.name}] has invalid content: {problems[-1].reason}"
            raise IllegalArgumentError(reason) from problems[-1]


def _matcher(pattern: str, is_regex: bool) -> Callable[[str], object]:
    if not is_regex:
        return partial(matches, pattern)
    import re2  # slow to import, and rarely needed

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options).fullmatch  # type: ignore[no-any-return]
    except re2.error:
        raise ValueError(f"Pattern [{pattern}] of type [regex] is invalid. Cannot create dynamic template") from None


def _passes(name: str, wanted: list[Callable[[str], object]], unwanted: list[Callable[[str], object]]) -> bool:
    return (not wanted or any(fits(name) for fits in wanted)) and not any(fits(name) for fits in unwanted)
