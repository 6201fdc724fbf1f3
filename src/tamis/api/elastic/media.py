"""Which media types a request may carry, and which one its reply gets."""

from functools import lru_cache

from tamis.errors import IllegalArgumentError

JSON = "application/json"
YAML = "application/yaml"
TEXT = "text/plain; charset=UTF-8"
_VENDOR_JSON = "application/vnd.elasticsearch+json"
_BODY_TYPES = {JSON, "application/x-ndjson", _VENDOR_JSON, "application/vnd.elasticsearch+x-ndjson"}
_COMPATIBLE_VERSIONS = ("7", "8", "9")


class MediaTypeError(IllegalArgumentError):
    type = "media_type_header_exception"
    status = 406


@lru_cache(maxsize=64)
def check_content_type(header: str | None) -> None:
    """A browser sends none of these types to another site without asking it first, so a form cannot write."""
    if header is None:
        raise MediaTypeError(f"Content-Type header is missing; send [{JSON}]")
    name, parameters = _split(header)
    if name not in _BODY_TYPES:
        raise MediaTypeError(f"Content-Type header [{header}] is not supported; send [{JSON}]")
    _check_compatibility(parameters)


@lru_cache(maxsize=64)
def reply_type(accept: str | None, format_param: str | None) -> str | None:
    """None if the client has no preference among the types that we write."""
    if format_param is not None:
        formats = {"json": JSON, "yaml": YAML, "txt": TEXT, "text": TEXT}
        if format_param.lower() not in formats:
            raise IllegalArgumentError(f"format [{format_param}] is not supported; use one of [{', '.join(formats)}]")
        return formats[format_param.lower()]
    for offer in (accept or "").split(","):
        name, parameters = _split(offer)
        if name == _VENDOR_JSON and "compatible-with" in parameters:
            _check_compatibility(parameters)
            return f"{_VENDOR_JSON};compatible-with={parameters['compatible-with']}"
        if name in (JSON, _VENDOR_JSON, YAML):
            return YAML if name == YAML else JSON
        if name == "text/plain":
            return TEXT
    return None


def _split(media_type: str) -> tuple[str, dict[str, str]]:
    name, *parameters = media_type.lower().split(";")
    pairs = (parameter.partition("=") for parameter in parameters)
    return name.strip(), {key.strip(): value.strip(' "') for key, _, value in pairs}


def _check_compatibility(parameters: dict[str, str]) -> None:
    version = parameters.get("compatible-with")
    if version is not None and version not in _COMPATIBLE_VERSIONS:
        raise MediaTypeError(f"compatible-with must be one of [{', '.join(_COMPATIBLE_VERSIONS)}], not [{version}]")
