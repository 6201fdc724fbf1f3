"""Front ends: they translate requests into node operations, and know no web framework."""
