"""An aggregation's parameters, declared as a Struct and read as leniently as Elasticsearch does (`"2"` for 2)."""

from difflib import get_close_matches
from typing import Any, TypeVar

import msgspec

from tamis.errors import MalformedContentError
from tamis.query.dsl.options import INVALID, MISSING, UNKNOWN, Parameters

__all__ = ["Parameters", "read_parameters"]

ParametersT = TypeVar("ParametersT", bound=Parameters)


def read_parameters(type_name: str, body: Any, kind: type[ParametersT]) -> ParametersT:
    try:
        return msgspec.convert(body, kind, strict=False)
    except msgspec.ValidationError as error:
        complaint = str(error)
    if match := UNKNOWN.fullmatch(complaint):
        likely = get_close_matches(match[1][:100], kind.__struct_encode_fields__, n=1)
        complaint = f"unknown field [{match[1]}]" + "".join(f" did you mean [{name}]?" for name in likely)
    elif match := MISSING.fullmatch(complaint):
        complaint = f"Required [{match[1]}]"
    elif match := INVALID.fullmatch(complaint):
        complaint = f"failed to parse field [{match[2]}]: {match[1]}"
    raise MalformedContentError(f"[{type_name}] {complaint}")
