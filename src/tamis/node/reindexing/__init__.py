"""Reindex, update by query and delete by query: one loop that scrolls a *source* and writes a *change* for each hit."""
