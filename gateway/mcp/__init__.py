"""The MCP server: the same jobs as the API, as tools for a model."""
