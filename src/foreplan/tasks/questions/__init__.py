"""What all questions share: their prompts, and reasoning by sub-questions."""
