"""Typed node and index settings, under Elasticsearch's names."""

from tamis.settings.index import IndexSettings
from tamis.settings.node import NodeSettings

__all__ = ["IndexSettings", "NodeSettings"]
