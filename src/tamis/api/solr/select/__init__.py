"""The handlers that read. Each component adds to a search body, and words its part of the result."""
