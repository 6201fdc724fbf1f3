"""Measures Tamis, alone and beside its peers. `python -m benchmarks --help` lists the commands."""
