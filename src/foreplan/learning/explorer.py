"""Learning by acting, under the name that the manual gives. It runs on the agent's loop."""

from foreplan.agent.explorer import Episode, act
from foreplan.knowledge.exploration import Explorer, Proposal

__all__ = ["Episode", "Explorer", "Proposal", "act"]
