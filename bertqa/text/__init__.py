"""Text to tokens, and tokens to the windows that the network reads."""
