"""Word problems whose answer is a number."""
