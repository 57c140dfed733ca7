"""Blocksworld: its rules, a generator of problems, and its wording."""
