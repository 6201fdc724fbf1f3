"""Where the values of an aggregation come from, and how they are shown."""
