"""Other clusters: calling them over HTTP, and searching them together with this one."""
