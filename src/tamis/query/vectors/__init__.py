"""Searching and scoring by `dense_vector` fields."""
