"""Functions as tools: their parameters, their rules, and the files that hold them."""
