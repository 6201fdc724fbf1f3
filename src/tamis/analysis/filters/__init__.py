"""Token filters, one module for each family."""
