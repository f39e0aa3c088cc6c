"""What a stream's training data looks like, so that `predict` can decline input unlike it."""
