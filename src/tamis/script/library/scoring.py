"""The functions that a score script has: saturation, sigmoid, the decays and randomScore."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import mmh3
import numpy as np

from tamis.geo import arc_distance, read_distance
from tamis.mapping.dates import DEFAULT_PATTERN, date_format
from tamis.mapping.fields import GeoPointField
from tamis.mapping.mapping import Mapping
from tamis.script.classes import define_functions
from tamis.script.columns import settle
from tamis.script.documents import GeoPoint
from tamis.script.formulas import CURVES, random_fractions
from tamis.script.library.fields import current_doc
from tamis.script.moments import Moment
from tamis.script.numbers import DOUBLE, LONG, number_type
from tamis.script.values import to_text
from tamis.segment.schema import SEQ_NO
from tamis.settings import IndexSettings
from tamis.settings.values import duration

Curve = Callable[[Any, Any, Any], Any]


def _numeric_decay(curve: Curve, origin: Any, scale: Any, offset: Any, decay: Any, value: Any) -> Any:
    return curve(np.maximum(abs(value - origin) - offset, 0), scale, decay)


@lru_cache(maxsize=64)
def _place(text: str) -> tuple[float, float]:
    field = Mapping({}, IndexSettings({})).stand_in("origin", GeoPointField.type)
    assert isinstance(field, GeoPointField)
    return field.read_place(text)


def _geo_decay(curve: Curve, origin: str, scale: str, offset: str, decay: Any, point: GeoPoint) -> Any:
    distance = arc_distance(point.lat, point.lon, *_place(origin))
    return _numeric_decay(curve, 0, read_distance(scale), read_distance(offset), decay, distance)


def _date_decay(curve: Curve, origin: str, scale: str, offset: str, decay: Any, date: Moment) -> Any:
    start = date_format(DEFAULT_PATTERN).parse(origin)
    return _numeric_decay(curve, start, duration(scale) * 1000, duration(offset) * 1000, decay, date.millis)


def _random_score(seed: Any, field: str = SEQ_NO) -> Any:
    values = current_doc().get(field)
    value = values.get() if settle(values.size() > 0) else 0
    keys = DOUBLE(value).view(LONG) if number_type(value) else LONG(mmh3.hash(to_text(value).encode(errors="replace")))
    return random_fractions(keys, int(settle(seed)))


define_functions("score", {
    "columnar double saturation(double, double)": lambda value, pivot: value / (pivot + value),
    "columnar double sigmoid(double, double, double)":
        lambda value, pivot, exponent: value**exponent / (pivot**exponent + value**exponent),
    "columnar double randomScore(int)": _random_score,
    "columnar double randomScore(int, String)": _random_score,
})  # fmt: skip
for _name, _curve in CURVES.items():
    _shape = _name.capitalize()
    define_functions("score", {
        f"columnar double decayNumeric{_shape}(double, double, double, double, double)":
            partial(_numeric_decay, _curve),
        f"columnar double decayGeo{_shape}(String, String, String, double, GeoPoint)": partial(_geo_decay, _curve),
        f"columnar double decayDate{_shape}(String, String, String, double, Temporal)": partial(_date_decay, _curve),
    })  # fmt: skip
