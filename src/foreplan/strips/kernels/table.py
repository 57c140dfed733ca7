"""One array for a task's numbers, strata and symmetries: sections, each a list of records.

Cell `s` has the offset of section `s`. There stand the number of its records, the offset of each,
and the offset of their end. A slot is the place of a quantity among a state's values.
"""

from foreplan.strips.kernels.machine import Longs

SUMS = 0
"""A constant, a divisor (0 if it is undefined), then pairs of a slot and its weight."""
PRODUCTS = 1
"""A slot, two sums, and whether the first is divided by the second."""
TESTS = 2
"""For each comparison: its literal, a sum, whether it is strict, and its truth if undefined."""
READERS = 3
"""For each slot, the tests that read it."""
UPDATES = 4
"""For each operator and conditional effect, triples of a slot, a kind and a sum."""
GAINS = 5
"""For the same, each comparison's literal with the fixed fraction by which its sum rises."""
METRIC = 6
"""If costs cannot express it: the sum for the last state, then the sum that each rule adds."""
STRATA = 7
"""For each stratum, the literals of its derived facts."""
CLASSES = 8
"""One record: for each interchangeable object, the first of its class."""
MOVABLE = 9
"""For each fact about such objects: its literal, the start of its block of images, and pairs of an
object and the stride of its place in that block."""
IMAGES = 10
"""One record: the literals of those facts. A block has one for each choice of objects."""
SECTIONS = 11

# The kinds of update.
ADD = 1
SET = 2
SCALE = 3

BITS = 61
"""Of any numerator or denominator."""


def records(table: Longs, section: int) -> int:
    return table[table[section]]


def first_cell(table: Longs, section: int, record: int) -> int:
    return table[table[section] + 1 + record]


def cells(table: Longs, section: int, record: int, step: int) -> range:
    """The offsets of a record's items, each of `step` cells. None past the section's end."""
    if record >= records(table, section):
        return range(0, 0, step)
    return range(first_cell(table, section, record), first_cell(table, section, record + 1), step)
