"""Processors that read a date."""

from collections.abc import Callable
from datetime import tzinfo
from typing import Any

from tamis.ingest.dates import DEFAULT_OUTPUT, date_reader, date_writer
from tamis.ingest.document import Document, Step
from tamis.ingest.options import Options
from tamis.ingest.templates import Template, is_template, read_template, text_template
from tamis.ingest.values import as_text
from tamis.mapping.dates import parse_zone
from tamis.mapping.dates.locales import parse_locale

_ANY_YEAR = 2000


def date(options: Options) -> Step:
    field, target = options.path("field"), options.path("target_field", "@timestamp")
    rewriter = _Rewriter(options, options.texts("formats"), options.text("output_format", DEFAULT_OUTPUT))

    def step(document: Document) -> None:
        target.set(document, rewriter.rewrite(field.get(document), document))

    return step


def date_index_name(options: Options) -> Step:
    """Sets `_index` to date math, which the write works out."""
    field, prefix = options.path("field"), text_template(options.text("index_name_prefix", ""))
    rounding = text_template(options.text("date_rounding"))
    formats = options.texts("date_formats", ["yyyy-MM-dd'T'HH:mm:ss.SSSXX"])
    rewriter = _Rewriter(options, formats, options.text("index_name_format", "yyyy-MM-dd"))

    def step(document: Document) -> None:
        day = rewriter.rewrite(field.get(document), document)
        notation = f"{rewriter.output(document)}|{rewriter.zone_name(document)}"
        document.ctx["_index"] = f"<{prefix(document)}{{{day}||/{rounding(document)}{{{notation}}}}}>"

    return step


class _Rewriter:
    """Reads a date in one of the formats, and writes it in `output`. Takes the options `timezone` and `locale`."""

    def __init__(self, options: Options, formats: list[str], output: str) -> None:
        if not formats:
            raise options.fault("formats", "at least one format must be given")
        zone, locale = options.text("timezone", "UTC"), options.text("locale", "ROOT")
        self.output, self.zone_name = text_template(output), text_template(zone)
        self._formats = tuple(formats)
        self._zone: Template[tzinfo] = read_template(zone, parse_zone)
        self._locale = read_template(locale, parse_locale)
        self._varies = any(map(is_template, (zone, locale, output)))
        self._latest: tuple[int, Callable[[str], int], Callable[[int], str]] | None = None
        known_zone = parse_zone("UTC" if is_template(zone) else zone)  # bad formats are refused now
        date_reader(self._formats, known_zone, parse_locale("ROOT" if is_template(locale) else locale), _ANY_YEAR)
        date_writer(DEFAULT_OUTPUT if is_template(output) else output, known_zone)

    def rewrite(self, value: Any, document: Document) -> str:
        year, latest = document.run.started.year, self._latest
        if latest is None or latest[0] != year or self._varies:
            zone = self._zone(document)
            reader = date_reader(self._formats, zone, self._locale(document), year)
            self._latest = latest = year, reader, date_writer(self.output(document), zone)
        _, read, write = latest
        return write(read(value if type(value) is str else as_text(value)))
