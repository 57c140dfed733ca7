"""What is known of each tool, and the stages by which a planner falls back on bolder guesses."""
