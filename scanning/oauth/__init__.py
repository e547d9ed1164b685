"""An OAuth client for MCP servers. Every request goes through the outbound policy."""
