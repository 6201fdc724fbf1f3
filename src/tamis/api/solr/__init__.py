"""Solr's API, on the same node operations as Elasticsearch's. A collection is an index."""
