"""Plain values to escaped HTML."""
