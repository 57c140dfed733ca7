"""Playing a problem in turns: think, act several times, see the result."""
