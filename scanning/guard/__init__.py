"""An MCP server that enforces the catalog on an agent's own connection (see docs/guard.md)."""
