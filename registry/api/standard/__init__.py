"""The standard MCP Registry API: a view of the catalog in the form that IDEs and other registries read."""
