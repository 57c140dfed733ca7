"""Tools and observations on MCP servers, and foreplan as such a server."""
