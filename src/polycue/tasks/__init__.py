"""Task kinds: how recordings become examples and targets, and scores become predictions."""
