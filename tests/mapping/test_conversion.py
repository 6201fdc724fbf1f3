"""The kernels convert values exactly as the field types do, and those as Elasticsearch does."""

import json
import random
import struct
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from tamis.errors import IllegalArgumentError
from tamis.mapping.fields import Bounds
from tamis.mapping.fields.base import MAX_INT64, MIN_INT64, NumberText
from tamis.mapping.fields.ip import network_range
from tamis.mapping.source import read_value
from tests.mapping.scanning import create, encoded_values, indexed, refusal, scan

COUNT = 4000


def mapping_of(definition):
    return create({"f": {"type": definition} if isinstance(definition, str) else definition})


def random_number(chance):
    sign = chance.choice(["", "", "-"])
    whole = str(chance.randrange(10 ** chance.randint(1, 21)))
    fraction = "".join(chance.choices("0123456789", k=chance.randint(1, 18)))
    low = np.float32(chance.random() * 10 ** chance.randint(-5, 9))
    tie = (Decimal(float(low)) + Decimal(float(np.nextafter(low, np.float32("inf"))))) / 2
    return sign + chance.choice(
        [
            whole,
            f"{whole[:3]}.{fraction}",
            f"{whole}.{chance.choice('05')}",
            f"{whole[:9]}.{fraction[:8]}{chance.choice(['e', 'E+', 'e-'])}{chance.randint(0, 50)}",
            repr(chance.random() * 10 ** chance.randint(-8, 18)),
            f"{tie:.{chance.randint(8, 30)}e}",
            str(2 ** chance.choice([7, 15, 24, 31, 53, 63, 64]) + chance.randint(-2, 1)),
            chance.choice(["0", "0.0", "0e0"]),
        ]
    )


def random_date(chance):
    def two(limit):
        return f"{chance.randint(0, limit):02}"

    year = chance.choice([chance.randint(0, 9999), 1900, 2000, 2024])
    fraction = chance.choice(["", ".", "." + "".join(chance.choices("0189", k=chance.randint(1, 10)))])
    zone = chance.choice(["", "Z", "z", f"+{two(19)}:{two(60)}", f"-{two(12)}:30", "+0100"])
    time = chance.choice(["", "T", f"T{two(24)}:{two(60)}:{two(60)}{fraction}{zone}"])
    return chance.choice([json.dumps(f"{year:04}-{two(13)}-{two(32)}{time}")] * 4 + [random_number(chance)])


def random_address(chance):
    octets = ["0", "1", "01", "10", "99", "255", "256", "1000", "", "a", *map(str, range(100, 130))]
    return json.dumps(".".join(chance.choices(octets, k=chance.choice([3, 4, 4, 4, 5]))))


def random_point(chance):
    latitude, longitude = (
        chance.choice([limit, -limit, 0, round(chance.uniform(-limit - 5, limit + 5), chance.randint(0, 16))])
        for limit in (90, 180)
    )
    forms = [[longitude, latitude], {"lat": latitude, "lon": longitude}, {"lon": longitude, "lat": latitude}]
    pair = (
        str(latitude)
        + chance.choice([",", ",", ", ", " ,", ",  ", ",,", ",1,"])
        + chance.choice([str(longitude)] * 9 + [""])
    )
    return json.dumps(chance.choice([*forms, {"lat": latitude, "lng": longitude}, pair, pair, latitude]))


def random_dates_in(template):
    def draw(chance):
        parts = [chance.choice([0, 1900, 2024, 2025]), *(chance.randint(0, most) for most in (13, 32, 24, 60, 60, 999))]
        text = template.format(*parts)
        at = chance.randrange(len(text))
        return json.dumps(chance.choice([text] * 4 + [text[:at] + chance.choice(["", "x", "1", "-"]) + text[at + 1 :]]))

    return draw


def maybe_quoted_number(chance):
    return chance.choice(["{}", "{}", '"{}"']).format(random_number(chance))


@pytest.mark.parametrize(
    ("definition", "draw"),
    [
        *((name, maybe_quoted_number) for name in ("long", "integer", "byte", "unsigned_long", "double", "float")),
        ({"type": "long", "coerce": False}, maybe_quoted_number),
        ({"type": "scaled_float", "scaling_factor": 100}, maybe_quoted_number),
        ("date", random_date),
        ({"type": "date", "format": "epoch_second"}, random_date),
        ({"type": "date", "format": "date_optional_time||epoch_millis"}, random_date),
        *(
            ({"type": "date", "format": pattern}, random_dates_in(template))
            for pattern, template in {
                "yyyy-MM-dd HH:mm:ss||epoch_millis": "{:04}-{:02}-{:02} {:02}:{:02}:{:02}",
                "dd.MM.uuuu'T'HH,SSS": "{2:02}.{1:02}.{0:04}T{3:02},{6:03}",
                "yyyyMMddHHmm": "{:04}{:02}{:02}{:02}{:02}",
            }.items()
        ),
        ("ip", random_address),
        ("geo_point", random_point),
    ],
)
def test_the_kernel_agrees_with_the_field_type(definition, draw):
    mapping, chance = mapping_of(definition), random.Random(1)
    texts = [draw(chance) for _ in range(COUNT)]
    scanned = scan(mapping, *(f'{{"f":{text}}}'.encode() for text in texts))
    batch = scanned.batch
    for number, (text, (_, _, _, length, held)) in enumerate(zip(texts, batch.values.tolist(), strict=True)):
        try:
            expected = mapping.field("f").encode(read_value(text) if text[0] in '"[{' else NumberText(text))
        except IllegalArgumentError:
            expected = None
        found = batch.text[held : held + length].tobytes() if length else held
        assert (None if number in scanned.errors else found) == expected, text
    assert len(scanned.errors) < COUNT * 0.95


def test_a_float_is_the_nearest_one():
    field, chance = mapping_of("float").field("f"), random.Random(2)
    for text in (random_number(chance).lstrip("-") for _ in range(COUNT)):
        if 1e-30 < float(text) < 1e38:
            bits = field.encode(text)
            below, nearest, above = (
                abs(Fraction(struct.unpack("<f", struct.pack("<i", bits + step))[0]) - Fraction(text))
                for step in (-1, 0, 1)
            )
            assert nearest < min(below, above) or (nearest == min(below, above) and bits % 2 == 0), text


@pytest.mark.parametrize(
    ("definition", "given", "expected"),
    [
        ("integer", [2147483647, "-5", 1.9, "-1.9", 1e3, "", None, " 7 "], [2147483647, -5, 1, -1, 1000, 7]),
        ("long", [MIN_INT64, MAX_INT64], [MIN_INT64, MAX_INT64]),
        ("unsigned_long", [0, 2**64 - 1], [0, 2**64 - 1]),
        ("float", [56.81, -0.1, 16777217], [56.81, -0.1, 16777216.0]),
        ("half_float", [0.1, -2, 65504], [0.099975586, -2.0, 65504.0]),
        ({"type": "scaled_float", "scaling_factor": 100}, [4.35, -0.005, "1.234"], [4.35, 0.0, 1.23]),
        ("boolean", [True, "true", False, "false", ""], [True, True, False, False, False]),
        ("keyword", [1.5, True, "", [["x"]]], ["1.5", "true", "", "x"]),
        ({"type": "date", "format": "dd/MM/yyyy||epoch_second"}, ["31/01/2024", 86400], ["31/01/2024", "02/01/1970"]),
        ("date", [2024, -250], ["2024-01-01T00:00:00.000Z", "1969-12-31T23:59:59.750Z"]),
        ("ip", ["10.0.0.1", "::ffff:1.2.3.4", "2001:DB8:0::1"], ["10.0.0.1", "1.2.3.4", "2001:db8::1"]),
        ({"type": "binary", "doc_values": True}, "aGk=", ["aGk="]),
        ({"type": "keyword", "null_value": "NULL"}, ["a", None, "b"], ["a", "NULL", "b"]),
        ({"type": "long", "null_value": 0}, None, [0]),
    ],
)
def test_values(definition, given, expected):
    assert indexed(mapping_of(definition), {"f": given}) == {"f": expected}


def test_every_spelling_of_a_point_is_the_same_point():
    spellings = [
        {"lat": "45", "lon": -90},
        [-90, 45, 3],
        "45, -90",
        "POINT (-90 45)",
        {"type": "Point", "coordinates": [-90.0, 45]},
        "f",
        {"geohash": "f00"},
    ]
    assert indexed(mapping_of("geo_point"), {"f": spellings}) == {"f": ["45.0, -90.0"] * len(spellings)}


@pytest.mark.parametrize(
    ("definition", "given", "cause"),
    [
        ("integer", 2147483648, "Value [2147483648] is out of range for an integer"),
        ("unsigned_long", -1, "out of range for an unsigned_long"),
        ("long", "1e999999999", "out of range for a long"),
        ("long", "abc", "For input string"),
        ("long", True, "For input string"),
        ("long", "١٢", "For input string"),
        ({"type": "long", "coerce": False}, "1", "Long value passed as String"),
        ({"type": "long", "coerce": False}, 1.5, "has a decimal part"),
        ("double", "NaN", "For input string"),
        ("double", "1e400", "supports only finite values"),
        ("float", 1e39, "supports only finite values"),
        ("half_float", 65520, "supports only finite values"),
        ("boolean", 1, "expected [true] or [false]"),
        ("boolean", "true\0", "expected [true] or [false]"),
        ("date", "2023-02-29", "failed to parse date field [2023-02-29]"),
        ("ip", "1.2.3", "'1.2.3' is not an IP string literal."),
        ("geo_point", {"lat": 91, "lon": 0}, "illegal latitude value [91.0] for f"),
        ("geo_point", 5, "geo_point expected"),
        ({"type": "binary", "store": True}, "*", "base64"),
        ("text", {"a": 1.5}, "found an object"),
        ({"type": "long", "ignore_malformed": True}, {}, "found an object"),
        ("keyword", "é" * 16384, "immense term"),
        ({"type": "text", "analyzer": "keyword"}, "a" * 32767, "immense term"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_value_that_does_not_fit(definition, given, cause):
    message = refusal(mapping_of(definition), {"f": given})
    assert "failed to parse field [f] of type" in message
    assert "in document with id '0'" in message
    assert cause in message


def test_a_long_text_of_short_terms_is_fine():
    assert indexed(mapping_of("text"), {"f": ["word " * 10_000, "end"]}) == {"f": ["word " * 10_000, "end"]}


def test_ignored_values_are_recorded():
    mapping = create(
        {"tag": {"type": "keyword", "ignore_above": 2}, "size": {"type": "long"}, "at": {"type": "geo_point"}},
        {"index.mapping.ignore_malformed": True},
    )
    document = {"tag": ["éé", "😀", "a😀"], "size": ["x", 3], "at": [{"lat": 1}, [270, 135]]}
    assert indexed(mapping, document) == {
        "tag": ["éé", "😀"],
        "size": [3],
        "at": ["45.0, 90.0"],
        "_ignored": ["tag", "size", "at"],
    }


@pytest.mark.parametrize(
    ("definition", "values", "bounds", "expected"),
    [
        ("long", [1, 2, 3], Bounds(1.5, "3", include_high=False), [2]),
        ("long", [1, 2], Bounds(1.5, 1.5), []),
        ("long", [MIN_INT64, MAX_INT64], Bounds(MAX_INT64, include_low=False), []),
        ("long", [MIN_INT64, MAX_INT64], Bounds(high="-1e30"), []),
        ("byte", [-128, 127], Bounds(-1000, 1e300), [-128, 127]),
        ("unsigned_long", [0, 2**63, 2**64 - 1], Bounds(1), [2**63, 2**64 - 1]),
        ("float", [-0.2, -0.1, 0.1, 0.2], Bounds(-0.1, 0.2, include_high=False), [-0.1, 0.1]),
        ("half_float", [-1.5, -0.1, 0.1], Bounds(-1.5, 0.1, include_low=False), [-0.1, 0.1]),
        ({"type": "scaled_float", "scaling_factor": 100}, [1.1, 4.35, 4.36], Bounds(1.1, 4.35), [1.1, 4.35]),
        ("date", ["2024-01-01T23:00:00Z", "2024-01-02"], Bounds(high="2024-01-01"), ["2024-01-01T23:00:00Z"]),
        ("date", ["2024-01-01T23:00:00Z", "2024-01-02"], Bounds("2024-01-01", include_low=False), ["2024-01-02"]),
        ("date", [100_000, 90_000_000], Bounds("now/d", now=100_000_000), [90_000_000]),
        ("date", [100_000, 200_000], Bounds(20_240, 150_000), [100_000]),
        ("date", ["2023-06-01", "2024-06-01"], Bounds(2024), ["2024-06-01"]),
        (
            "date",
            ["2023-12-31T23:30:00Z"],
            Bounds("1.2024", format="M.yyyy", time_zone="+01:00"),
            ["2023-12-31T23:30:00Z"],
        ),
    ],
)
def test_ranges(definition, values, bounds, expected):
    mapping = mapping_of(definition)
    low, high = mapping.field("f").number_range(bounds)
    encoded = encoded_values(scan(mapping, {"f": values}))["f"]
    assert [value for value, number in zip(values, encoded, strict=True) if low <= number <= high] == expected


def test_networks():
    field = mapping_of("ip").field("f")
    low, high = network_range("10.1.2.3/16")
    addresses = ["10.0.255.255", "10.1.0.0", "10.1.255.255", "10.2.0.0"]
    assert [low <= field.term(address) < high for address in addresses] == [False, True, True, False]
