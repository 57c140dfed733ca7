"""Maze, Sokoban and Taxi. A level is a problem class, so its rules serve search and play alike."""
