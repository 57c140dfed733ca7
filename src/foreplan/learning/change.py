"""The moment at which a tool began to behave differently."""

from math import log

from foreplan.learning.table import Rows, Table

MIN_CALLS = 5
"""Fewer surprises in a row are taken for wrong lines."""
_EVIDENCE = 7.5
"""The log of the likelihood ratio that two rates of surprise must reach over one."""


def since_change(table: Table, rows: Rows, surprises: Rows) -> Rows:
    """The rows from the likeliest change in the rate of surprises on. None are, with no change."""
    surprises &= rows
    total, surprising = table.weight(rows), table.weight(surprises)
    if surprising in (0, total):
        return 0
    best, found = _log_likelihood(surprising, total) + _EVIDENCE, 0
    for start in range(table.first_recent, len(table.samples)):
        later = rows >> start << start
        # Each recent row stands for one call.
        calls, odd = later.bit_count(), (later & surprises).bit_count()
        run = odd if odd * total > surprising * calls else calls
        fit = _log_likelihood(odd, calls) + _log_likelihood(surprising - odd, total - calls)
        if run >= MIN_CALLS and fit > best:
            best, found = fit, later
    return found


def _log_likelihood(hits: int, total: int) -> float:
    return sum(count * log(count / total) for count in (hits, total - hits) if count)
