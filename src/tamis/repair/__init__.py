"""Checking and repairing the data folder of a stopped node. A survey changes nothing; repairs follow from it."""
