"""The part of Java's library that scripts can use. Importing it declares the classes."""

from tamis.script.library import (  # noqa: F401
    arithmetic,
    big_numbers,
    collections,
    date_text,
    dates,
    fields,
    maps,
    moving,
    objects,
    periods,
    regexes,
    scoring,
    streams,
    strings,
    vectors,
)
