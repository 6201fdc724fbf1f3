"""The stemmers that Snowball does not have."""
