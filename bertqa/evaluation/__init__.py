"""Accuracy on labelled questions, and scores that mean something."""
