import random
from datetime import datetime

import numpy as np
import pytest

from tamis.aggs.rounding import Rounding, read_interval
from tamis.mapping.dates import parse_zone

ZONES = "UTC", "+05:45", "Europe/Paris", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia", "America/Havana"


def millis(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


@pytest.mark.parametrize(
    ("interval", "zone", "instant", "start"),
    [
        ("day", "Europe/Paris", "2024-03-31T23:30+02:00", "2024-03-31T00:00+01:00"),
        ("day", "America/Sao_Paulo", "2018-11-04T12:00-02:00", "2018-11-04T01:00-02:00"),  # no midnight
        ("day", "America/Havana", "2023-11-05T00:30-05:00", "2023-11-05T00:00-04:00"),  # two midnights
        ("hour", "Europe/Paris", "2024-10-27T02:30+01:00", "2024-10-27T02:00+01:00"),
        ("hour", "Europe/Paris", "2024-10-27T02:30+02:00", "2024-10-27T02:00+02:00"),
        ("hour", "Australia/Lord_Howe", "2023-10-01T02:45+11:00", "2023-10-01T01:00+10:30"),
        ("2h", "Europe/Paris", "2024-03-31T03:30+02:00", "2024-03-31T03:00+02:00"),
        ("week", "UTC", "1969-12-31T10:00Z", "1969-12-29T00:00Z"),
        ("quarter", "America/New_York", "2024-04-01T03:59Z", "2024-01-01T00:00-05:00"),
        ("year", "+05:45", "1599-12-31T18:15Z", "1600-01-01T00:00+05:45"),
    ],
)
def test_an_instant_rounds_to_the_start_of_its_interval(interval, zone, instant, start):
    assert Rounding(read_interval(None, None, interval), parse_zone(zone)).round_one(millis(instant)) == millis(start)


@pytest.mark.parametrize("zone", ZONES)
def test_the_listed_starts_are_just_those_that_instants_round_to(zone):
    chance = random.Random(zone)
    for name in ("hour", "day", "week", "month", "90m", "5h", "3d"):
        rounding = Rounding(read_interval(None, None, name), parse_zone(zone), chance.choice((0, -3_600_000, 900_000)))
        first = millis("2011-01-01T00:00Z") + chance.randrange(300) * 900_000
        instants = first + np.arange(400 * 96) * 900_000
        rounded = rounding.round(instants)
        assert (rounded <= instants).all()
        assert (np.diff(rounded) >= 0).all()
        assert rounding.starts(first, int(instants[-1])).tolist() == np.unique(rounded).tolist()
