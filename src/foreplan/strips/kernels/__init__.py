"""The search, in the subset of Python that numba compiles.

These modules import no numba. They run as they are until `foreplan.strips.compiler` has made
machine code of them, and give the same result either way: effort is counted in units of work,
never in time.
"""
