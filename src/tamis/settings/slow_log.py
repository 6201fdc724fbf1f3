"""The settings of an index's slow logs."""

import logging
import math
from functools import cached_property

from tamis.settings.base import Setting, Settings
from tamis.settings.values import MAX_INT, boolean, duration, integer

TRACE = 5
_LEVELS = {"warn": logging.WARNING, "info": logging.INFO, "debug": logging.DEBUG, "trace": TRACE}
_THRESHOLDS = {
    (phase, level): Setting(f"index.{kind}.slowlog.threshold.{phase}.{name}", "-1", duration)
    for kind, phase in (("search", "query"), ("search", "fetch"), ("indexing", "index"))
    for name, level in _LEVELS.items()
}


def _source_length(text: str) -> int:
    return {"true": MAX_INT, "false": 0}[text] if text in ("true", "false") else integer()(text)


class SlowLogSettings(Settings):
    declared = {setting.name: setting for setting in _THRESHOLDS.values()}  # noqa: RUF012

    slow_source_length = Setting("index.indexing.slowlog.source", "1000", _source_length)
    slow_source_reformat = Setting("index.indexing.slowlog.reformat", "true", boolean)

    @cached_property
    def slow_thresholds(self) -> dict[tuple[str, int], float]:
        """Those that are set, in seconds, by phase and log level."""
        given = {key: self.given(setting, math.inf) for key, setting in _THRESHOLDS.items()}
        return {key: seconds for key, seconds in given.items() if seconds < math.inf}

    def slow_level(self, phase: str, seconds: float) -> int:
        """At which to log what took that long, or 0."""
        reached = (key for key, threshold in self.slow_thresholds.items() if seconds >= threshold)
        return max((level for its_phase, level in reached if its_phase == phase), default=0)
