"""Suggesters: other words and phrases to search for, and completions of what has been typed."""

from tamis.search.suggest.registry import Suggestion, merge_suggestions, parse_suggest, suggest
from tamis.search.suggest.results import Entry, Shard

__all__ = ["Entry", "Shard", "Suggestion", "merge_suggestions", "parse_suggest", "suggest"]
