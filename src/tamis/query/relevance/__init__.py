"""Queries whose scores or matches are computed from columns and scripts, a batch of matches at a time."""
