"""One shard: its log, versions, refresh, commit and merges."""
