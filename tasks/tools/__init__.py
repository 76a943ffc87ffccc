"""The tools that the worker itself runs: fetch, and those of MCP servers."""
