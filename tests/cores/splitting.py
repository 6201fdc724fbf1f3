"""Makes small work split as heavy work does on an idle machine, at varying points."""

import random
from concurrent.futures import wait

from tamis import cores
from tamis.query import walk


def always_split(monkeypatch, seed=0):
    recruit, chance = cores.Helpers.recruit, random.Random(seed)

    def recruit_and_linger(helpers, most):
        recruit(helpers, most)
        wait(helpers._calls, timeout=0.0005)  # or the caller would be done before they begin

    monkeypatch.setattr(cores, "free_count", lambda: chance.choice([0, 0, 2]))
    monkeypatch.setattr(cores.Helpers, "recruit", recruit_and_linger)
    monkeypatch.setattr(cores, "SECONDS_BETWEEN_LOOKS", 0)
    monkeypatch.setattr(cores, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(walk, "FIRST_PATIENCE_NANOS", 50)
