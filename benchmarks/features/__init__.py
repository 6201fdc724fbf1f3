"""One benchmark for each feature that the race does not reach."""
