"""Snapshots and restores. The master runs each snapshot and keeps the catalog; primaries copy their own files."""
