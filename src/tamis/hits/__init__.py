"""Sorting matches and fetching what a hit shows."""
