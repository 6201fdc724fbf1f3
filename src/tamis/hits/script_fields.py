"""A search's `script_fields`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from tamis.errors import IllegalArgumentError, ParsingError
from tamis.hits.fields import Fields
from tamis.query.searcher import Searcher
from tamis.script import Script, contexts, parse_script


class ScriptField(Struct, frozen=True):
    name: str
    script: Script
    ignore_failure: bool = False


def parse_script_fields(body: dict[str, Any]) -> tuple[ScriptField, ...]:
    return tuple(_parse_field(name, options) for name, options in body.items())


def _parse_field(name: str, options: Any) -> ScriptField:
    if not isinstance(options, dict) or "script" not in options:
        raise ParsingError(f"script field [{name}] needs a [script]")
    if unknown := options.keys() - {"script", "ignore_failure"}:
        raise ParsingError(f"Unknown key [{min(unknown)}] in script field [{name}]")
    if not isinstance(ignore_failure := options.get("ignore_failure", False), bool):
        raise ParsingError(f"[ignore_failure] of script field [{name}] must be true or false")
    return ScriptField(name, parse_script(options["script"]), ignore_failure)


def script_fields(searcher: Searcher, docs: Sequence[int], wanted: Sequence[ScriptField]) -> list[Fields]:
    limit = searcher.view.mapping.settings.max_script_fields
    if len(wanted) > limit:
        raise IllegalArgumentError(
            f"Trying to retrieve too many script_fields. Must be less than or equal to: [{limit}] but was "
            f"[{len(wanted)}]. This limit can be set by changing the [index.max_script_fields] index level setting."
        )
    found: list[Fields] = [{} for _ in docs]
    for field in wanted:
        script = searcher.script(field.script, contexts.FIELD)
        for place, value in script.results(np.array(docs, np.int64), ignore_failures=field.ignore_failure).items():
            found[place][field.name] = value if isinstance(value, list) else [value]
    return found
