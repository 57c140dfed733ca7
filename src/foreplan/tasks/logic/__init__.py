"""Chains of facts that settle a claim, in the manner of ProntoQA."""
