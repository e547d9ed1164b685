"""Reading, hashing, comparing and linting what an MCP server tells a model. No Django, no database."""
