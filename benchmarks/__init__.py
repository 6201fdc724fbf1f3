"""Races two servers that speak Elasticsearch's API, and times Tamis's start. Run it as `python -m benchmarks`."""
