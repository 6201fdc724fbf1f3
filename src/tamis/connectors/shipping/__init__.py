"""`tamis ship`: follows logs and delivers each event exactly once."""
