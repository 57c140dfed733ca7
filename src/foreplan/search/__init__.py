"""The state graph, and each search as a short loop over it. Knows no task and no prompt."""
