"""Reads what an MCP server tells a model. `records` is cheap to import; `prober` does the work."""
