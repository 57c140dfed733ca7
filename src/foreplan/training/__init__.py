"""WMAct: multi-turn PPO that moves a world's dynamics into a model's weights."""
