"""Painless and Mustache."""

from tamis.script.definition import Script, StoredScript, parse_script

__all__ = ["Script", "StoredScript", "parse_script"]
