"""Benchmark runs that can be stopped and resumed, and their statistics."""
