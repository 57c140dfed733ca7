"""Models behind an OpenAI-compatible server. Nothing is assumed that the server has not shown."""
