"""What a locale changes in a date: the names in it, and the day on which a week starts."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from tamis.errors import IllegalArgumentError
from tamis.mapping.dates.elements import LETTERS, Element, names_element

_NAME = re.compile(r"([a-z]{2,8})(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}|\d{3}))?(?:[-_]\w+)?", re.IGNORECASE)
_ENGLISH = ("en", "english", "root")
_SUNDAY_REGIONS = {"US", "CA", "JP", "BR", "MX", "IN", "IL", "KR", "TW", "HK", "PH", "ZA"}
_WIDTHS = {4: "wide", 5: "narrow"}


class Locale(NamedTuple):
    names: Any = None  # Babel's locale, which has Unicode's CLDR data, unless the names are English
    weeks_start_on_sunday: bool = False  # and the first is the one that has 1 January

    def element(self, letter: str, count: int) -> Element:
        english = LETTERS[letter](count)
        if self.names is None or letter not in ("GEa" if count < 3 else "GEaMLec"):
            return english
        width = _WIDTHS.get(count, "abbreviated")
        if letter == "G":
            return _either("era", [self.names.eras[width]], (0, 1), first=0)
        if letter == "a":
            return _either("half_day", [self.names.day_periods["format"][width]], ("am", "pm"), first=0)
        table, keys = (self.names.months, range(1, 13)) if letter in "ML" else (self.names.days, range(7))
        contexts = ("stand-alone", "format") if letter in "Lc" else ("format", "stand-alone")
        return _either(english.field, [table[context][width] for context in contexts], keys, first=1)


ROOT = Locale()


@lru_cache(maxsize=256)
def parse_locale(name: str) -> Locale:
    """From a tag such as `fr`, `pt-BR` or `zh_Hant_TW`, or one of Java's constants for English."""
    if name in ("UK", "US"):
        name = f"en-{name}"
    if (match := _NAME.fullmatch(name)) is None:
        raise IllegalArgumentError(f"Unknown language: {name}")
    language, script, region = match.groups()
    names = None if language.lower() in _ENGLISH else _load(language, script, region)
    return Locale(names, (region or "").upper() in _SUNDAY_REGIONS)


def _load(language: str, script: str | None, region: str | None) -> Any:
    import babel  # few need it

    try:
        return babel.Locale.parse("_".join(filter(None, (language, script, region))))
    except (babel.UnknownLocaleError, ValueError):
        if script or region:
            return _load(language, None, None)
        raise IllegalArgumentError(f"Unknown language: {language}") from None


def _either(field: str, tables: Sequence[Any], keys: Sequence[object], first: int) -> Element:
    """Writes the first table's names. Reads those of all, also without the full stop of an abbreviation."""
    spellings = [[table[key] for key in keys] for table in tables]
    return names_element(field, *spellings, *([name.rstrip(".") for name in each] for each in spellings), first=first)
