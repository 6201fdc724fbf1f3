"""Tamis and a peer on the same work, in turns, with their answers compared."""
