"""The vocabulary that every other package shares. Standard library only."""
