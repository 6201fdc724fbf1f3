"""Benchmarks of a cluster. Each starts its own etcd and nodes on loopback, with default settings."""
