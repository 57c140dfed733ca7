"""The two rules that WMAct adds to multi-turn PPO (arXiv:2511.23476)."""

from collections.abc import Sequence
from statistics import fmean


def rescaled_reward(outcome: float, effective: int, actions: int) -> float:
    """The outcome times the share of actions that changed the state."""
    return outcome * effective / actions if actions else 0.0


def annealed_turn_limit(turns: Sequence[int]) -> int:
    """Halfway between the mean and the longest of the recent episodes."""
    # Rounded up, the limit would never get to one turn.
    return max(1, int((fmean(turns) + max(turns)) / 2))
