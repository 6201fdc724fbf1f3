"""Shows where a query matched. The source is analysed again, so no offsets or term vectors have to be stored."""

from tamis.hits.highlight.highlighter import Highlighter
from tamis.hits.highlight.options import HighlightedField, parse_highlight

__all__ = ["HighlightedField", "Highlighter", "parse_highlight"]
