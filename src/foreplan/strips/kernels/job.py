"""What the caller tells the search, and what it is told."""

# The cells of a job: the sizes that `Ground` has, what is asked for, and the answer.
LITERALS = 0
NAMED = 1
OPERATORS = 2
STEPS = 3
PROOF_WORK = 4
BY_METRIC = 5
"""Whether plans are judged by the table's metric, and not by the costs."""
PLAN = 6
"""The offset in the arena of the plan's length and operators."""
JOB = 7
"""The values at the start follow from here, each as a numerator and a denominator."""

# What `search` returns.
HALTED = 0
UNSOLVABLE = 1
FOUND = 2
CHEAPEST = 3

NO_TABLE = (0,) * 22
"""The table of a task with no numbers, axioms or symmetries: all its sections are empty."""
