"""Measures shards, nodes and the cluster. What Tamis does not have is zero or absent."""
