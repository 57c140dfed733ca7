"""Terms, rules, states, goals and transitions, and the one syntax in which people write them."""
