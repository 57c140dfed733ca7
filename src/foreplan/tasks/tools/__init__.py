"""Tool tasks."""
