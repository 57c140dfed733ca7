"""A folder a task: its words, its prompts, and how its steps are judged."""
