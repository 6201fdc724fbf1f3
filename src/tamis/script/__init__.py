"""Painless and Mustache.

    source → syntax (tokens, tree) → compiler (closures) → program, which runs them on values or on documents

`classes` lists all that a script can reach, and `library` fills it. `columns` explains how one interpreter serves both
a document and a batch. Importing this package is cheap; `program` and `mustache` load the languages.
"""

from tamis.script.definition import Script, parse_script

__all__ = ["Script", "parse_script"]
