"""Rules learned from what was seen to happen: logs in, lifted actions with their evidence out."""
