"""The JSON request API, which is another spelling of the parameters."""

from collections.abc import Iterator
from typing import Any

from tamis.api.solr.bodies import FORM, JSON, ContentTypeError, as_object, decode_json, decode_text, listed, media_type
from tamis.api.solr.params import Params, UnservedError
from tamis.errors import IllegalArgumentError
from tamis.mapping.parameters import show

_PARAM_NAMES = {"query": "q", "filter": "fq", "offset": "start", "limit": "rows", "fields": "fl", "sort": "sort"}


def with_json_body(params: Params, content_type: str, body: bytes) -> Params:
    """A body is one more value of the parameter `json`."""
    if not body:
        return params
    if media_type(content_type) not in (JSON, FORM):
        raise ContentTypeError(content_type, JSON, FORM)
    return params.under(Params(json=[*params.get("json", ()), decode_text(body, content_type)]))


def with_json_request(params: Params) -> Params:
    """The request's keys win over the URL's parameters, and those over its `params`. Filters and fields add up."""
    texts = params["json"]
    members = [pair for text in texts for value in decode_json(text) for pair in as_object(value, "a request").pairs]
    merged, spelling = Params({name: params[name] for name in params if name != "json"}), _Spelling()
    for key, value in members:
        if key == "params":
            for name, given in as_object(value, key).pairs:
                merged[name] = [*merged.get(name, ()), *map(show, listed(given))]
        elif key == "queries":
            merged |= {name: [*map(spelling.query, listed(each))] for name, each in as_object(value, key).items()}
        elif key == "facet":
            merged["json.facet"] = [*merged.get("json.facet", ()), show(value)]
        elif key not in _PARAM_NAMES:
            raise UnservedError("key of a JSON request", key)
        elif key in ("filter", "fields"):
            merged[_PARAM_NAMES[key]] = [*merged.get(_PARAM_NAMES[key], ()), *map(spelling.query, listed(value))]
        else:
            merged[_PARAM_NAMES[key]] = [spelling.query(value)]
            if key == "query" and isinstance(value, dict):
                merged["defType"] = ["lucene"]  # the one parser that gives way to local parameters
    return Params({name: texts for name, texts in (merged | spelling.referred).items() if texts})


class _Spelling:
    """Writes a query object as local parameters. Each value becomes a parameter of its own, so none needs quoting."""

    def __init__(self) -> None:
        self.referred: dict[str, list[str]] = {}

    def query(self, value: Any) -> str:
        if not isinstance(value, dict):
            return show(value)
        return "{!" + " ".join(self._local_params(value)) + "}"

    def _local_params(self, query: dict[str, Any]) -> Iterator[str]:
        if len(query) != 1:
            raise IllegalArgumentError(f"a query must have exactly one key, not [{', '.join(query)}]")
        [(kind, options)] = query.items()
        if kind.startswith("#"):
            yield self._refer("tag", kind[1:])
            yield from self._local_params(options if isinstance(options, dict) else {"lucene": options})
        elif kind == "param":
            yield f"v=${options}"
        else:
            yield self._refer("type", kind)
            for name, given in options.items() if isinstance(options, dict) else [("query", options)]:
                yield self._refer("v" if name == "query" else name, given)

    def _refer(self, name: str, given: Any) -> str:
        texts = [self.query(each) for each in listed(given)]
        self.referred[reference := f"_json{len(self.referred)}"] = texts
        return f"{name}=${reference}"
