"""Local inference that computes each distinct token once.

The way of a request: `model` turns it into `jobs` on token ids, by way of `text`. The `scheduler`
gathers the jobs of all threads. The `runner` looks each up in the `trie`, adds a `draft` of what
it may write next, and packs the tokens that are new into one pass of the `network`, whose
`attention` reads and writes a pool of keys and values. What the trie cannot serve exactly, as the
`probe` finds at load time, the `engine` sends down the `plain` path.
"""
