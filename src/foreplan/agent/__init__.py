"""Real tools: act, check, replan, journal."""
