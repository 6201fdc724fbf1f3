import math

import pytest

from tamis.script.bounds import FieldInterval, Interval, greatest_result
from tamis.script.syntax.parser import parse

FIELDS = {
    "n": FieldInterval(Interval(1.0, 98.0, may_be_whole=True), is_complete=True),
    "rare": FieldInterval(Interval(0.5, 4.0), is_complete=False),
    "signed": FieldInterval(Interval(-1.0, 1.0), is_complete=True),
}


@pytest.mark.parametrize(
    ("source", "ceiling"),
    [
        ("_score * Math.log10(params.two + doc['n'].value)", 6),
        ("return _score + Math.pow(doc['n'].value + 2, 0.5)", 13),
        ("_score / (doc['rare'].size() > 0 ? doc['rare'].value : 2)", 6),
        ("_score * saturation(doc['n'].value, 5)", 3),
        ("_score * doc['rare'].value", math.inf),
        ("_score * doc['signed'].value", math.inf),
        ("_score * doc['other'].value", math.inf),
        ("_score * params.absent", math.inf),
        ("_score / (doc['n'].value / 2)", math.inf),
        ("_score * Math.log(doc['rare'].empty ? 1 : doc['rare'].value)", math.inf),
        ("_score * (2000000000 + 2000000000)", math.inf),
        ("double d = _score; d", math.inf),
    ],
)
def test_only_what_cannot_fail_or_be_negative_has_a_ceiling(source, ceiling):
    assert greatest_result(parse(source)[1], {"two": 2}.get, FIELDS.get, 3.0) == ceiling
