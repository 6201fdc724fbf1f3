"""Managing indices once they exist, and shaping those to come: aliases, templates, closing, rollover and resizing."""
