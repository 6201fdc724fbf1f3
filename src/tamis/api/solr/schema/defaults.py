"""The field types and fields that every collection starts with, after Solr's `_default` configuration."""

from typing import Any

Described = dict[str, Any]  # a field or a type, as the Schema API shows it

_SCALARS = {
    "string": ("s", "StrField"),
    "boolean": ("b", "BoolField"),
    "pint": ("i", "IntPointField"),
    "plong": ("l", "LongPointField"),
    "pfloat": ("f", "FloatPointField"),
    "pdouble": ("d", "DoublePointField"),
    "pdate": ("dt", "DatePointField"),
}
LANGUAGES = {
    **{"ar": "arabic", "bg": "bulgarian", "ca": "catalan", "cjk": "cjk", "cz": "czech", "da": "danish"},
    **{"de": "german", "el": "greek", "en": "english", "es": "spanish", "eu": "basque", "fa": "persian"},
    **{"fi": "finnish", "fr": "french", "ga": "irish", "gl": "galician", "hi": "hindi", "hu": "hungarian"},
    **{"hy": "armenian", "id": "indonesian", "it": "italian", "lv": "latvian", "nl": "dutch", "no": "norwegian"},
    **{"pt": "portuguese", "ro": "romanian", "ru": "russian", "sv": "swedish", "tr": "turkish"},
}
# The text types whose analyzers the engine has built in.
BUILT_IN_ANALYZERS = {"text_general": "standard", "text_ws": "whitespace"} | {
    f"text_{code}": language for code, language in LANGUAGES.items()
}


def _types() -> dict[str, Described]:
    types: dict[str, Described] = {name: {"class": "solr.TextField"} for name in BUILT_IN_ANALYZERS}
    types["text_general"]["multiValued"] = True
    for name, (_, java_class) in _SCALARS.items():
        types[name] = {"class": f"solr.{java_class}"}
        types[f"{name}s"] = types[name] | {"multiValued": True}
    return types | {
        "location": {"class": "solr.LatLonPointSpatialField"},
        "binary": {"class": "solr.BinaryField"},
        "ignored": {"class": "solr.StrField", "indexed": False, "stored": False, "multiValued": True},
    }


def _dynamic_fields() -> dict[str, Described]:
    types = {f"*_{suffix}{s}": name + s for name, (suffix, _) in _SCALARS.items() for s in ("", "s")}
    types |= {f"*_txt_{code}": f"text_{code}" for code in LANGUAGES}
    types |= {"*_txt": "text_general", "attr_*": "text_general", "*_ws": "text_ws"}
    types |= {"*_p": "location", "ignored_*": "ignored"}
    return {pattern: {"type": name} for pattern, name in types.items()} | {
        "*_t": {"type": "text_general", "multiValued": False},
        "*_str": {"type": "strings", "stored": False},
    }


TYPES = _types()
DYNAMIC_FIELDS = _dynamic_fields()
FIELDS: dict[str, Described] = {
    "id": {"type": "string", "indexed": True, "stored": True, "required": True, "multiValued": False},
    "_text_": {"type": "text_general", "indexed": True, "stored": False, "multiValued": True},
}
# The type of a field that nothing describes, by the kind of its first value as a dynamic template names it.
GUESSES = {"string": "text_general", "long": "plongs", "double": "pdoubles", "boolean": "booleans", "date": "pdates"}

_NUMBERS = {"Int": "integer", "Long": "long", "Float": "float", "Double": "double", "Date": "date"}
MAPPING_TYPES = {
    **{"StrField": "keyword", "TextField": "text", "BoolField": "boolean", "BinaryField": "binary"},
    **{f"{name}PointField": kind for name, kind in _NUMBERS.items()},
    **{f"Trie{name}Field": kind for name, kind in _NUMBERS.items()},
    **{"LatLonPointSpatialField": "geo_point", "LatLonType": "geo_point", "UUIDField": "keyword"},
}
