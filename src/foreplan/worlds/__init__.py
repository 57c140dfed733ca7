"""World models: what an action does, by the rules, by a class, or by asking a model."""
