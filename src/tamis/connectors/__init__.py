"""Programs that feed a node over HTTP. They import none of the engine."""
