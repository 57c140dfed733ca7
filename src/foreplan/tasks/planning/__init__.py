"""Any planning problem, put into words for a language model."""
