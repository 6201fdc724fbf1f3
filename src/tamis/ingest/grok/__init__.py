"""Grok: regular expressions that are put together from named ones."""
