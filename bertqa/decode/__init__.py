"""Logits to ranked spans, scores and results."""
