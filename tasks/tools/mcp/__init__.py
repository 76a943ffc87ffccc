"""Remote MCP servers."""
